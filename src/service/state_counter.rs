//! Counts all certificates by state for the metrics, and caches the counts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::clock::Clock;
use super::error::{Error, Result};
use crate::spec::{Duration, Instant};
use crate::store::{ExpiryPeriods, Kind, StateCounts, Store};

/// Counts are cached one second per this many certificates, so that frequent scrapes cannot overload the database.
const CERTIFICATES_PER_CACHE_SECOND: i64 = 10_000;
const MAX_CACHE_AGE: Duration = Duration::seconds(120);
/// How long a scrape waits for a scan of all certificates of one kind.
const SCAN_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(2);

pub struct StateCounter {
    store: Arc<Store>,
    clock: Clock,
    cache: Mutex<HashMap<Kind, CachedTotals>>,
    /// Held during a count, so that concurrent scrapes share its result. One for X.509, and one for SSH.
    count_locks: [tokio::sync::Mutex<()>; 2],
}

#[derive(Clone, Copy)]
pub struct Totals {
    pub counts: StateCounts,
    /// Among the certificates that are neither expired nor revoked.
    pub earliest_expiry: Option<Instant>,
    counted_at: Instant,
}

struct CachedTotals {
    distrusted_keys: Vec<String>,
    totals: Totals,
}

impl Totals {
    fn is_fresh(&self, now: Instant) -> bool {
        let max_age = Duration::seconds(self.counts.total() / CERTIFICATES_PER_CACHE_SECOND).min(MAX_CACHE_AGE);
        (self.counted_at..self.counted_at.plus(max_age)).contains(&now)
    }
}

impl StateCounter {
    pub fn new(store: &Arc<Store>, clock: &Clock) -> Self {
        Self { store: store.clone(), clock: clock.clone(), cache: Mutex::default(), count_locks: Default::default() }
    }

    /// With `distrusted_keys`, counting reads every row, which can take longer than a scrape. It then continues in the
    /// background, and this returns the previous totals for the same keys, or `None` if there are none.
    pub async fn load_totals(self: &Arc<Self>, kind: Kind, distrusted_keys: Vec<String>) -> Result<Option<Totals>> {
        if distrusted_keys.is_empty() {
            let totals = self.refresh_totals(kind, Vec::new()).await?;
            let earliest_expiry = self.store.find_earliest_expiry(kind, self.clock.now()).await?;
            return Ok(Some(Totals { earliest_expiry, ..totals }));
        }
        let (counter, keys) = (self.clone(), distrusted_keys.clone());
        let scan = tokio::spawn(async move { counter.refresh_totals(kind, keys).await });
        match tokio::time::timeout(SCAN_TIMEOUT, scan).await {
            Ok(result) => result.map_err(Error::internal)?.map(Some),
            Err(_) => Ok(self.find_cached(kind, &distrusted_keys)),
        }
    }

    async fn refresh_totals(&self, kind: Kind, distrusted_keys: Vec<String>) -> Result<Totals> {
        let _guard = self.count_locks[usize::from(kind == Kind::Ssh)].lock().await;
        let now = self.clock.now();
        if let Some(totals) = self.find_cached(kind, &distrusted_keys).filter(|totals| totals.is_fresh(now)) {
            return Ok(totals);
        }
        let (counts, earliest_expiry) = if distrusted_keys.is_empty() {
            (self.store.count_states(kind, now).await?, None)
        } else {
            let periods = ExpiryPeriods { now, length: Duration::seconds(1), count: 0 };
            let mut counts = [StateCounts::default()];
            let expiry = self.store.count_by_expiry(kind, None, periods, &distrusted_keys, &mut counts).await?;
            (counts[0], expiry)
        };
        let totals = Totals { counts, earliest_expiry, counted_at: now };
        self.lock_cache().insert(kind, CachedTotals { distrusted_keys, totals });
        Ok(totals)
    }

    fn find_cached(&self, kind: Kind, distrusted_keys: &[String]) -> Option<Totals> {
        let cache = self.lock_cache();
        cache.get(&kind).filter(|cached| cached.distrusted_keys == distrusted_keys).map(|cached| cached.totals)
    }

    fn lock_cache(&self) -> MutexGuard<'_, HashMap<Kind, CachedTotals>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
