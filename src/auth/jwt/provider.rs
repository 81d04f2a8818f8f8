//! The cache of discovered keys: their expiry, and the rate limit on fetching them again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jsonwebtoken::Header;
use tokio::sync::watch;

use super::{discovery::DiscoveryConfig, jwks::KeySet};
use crate::auth::error::AuthenticationError;
use crate::spec::{Duration, Instant};

/// The cache TTL, which bounds how long a removed key is accepted while the provider is reachable.
const MAX_FRESH_AGE: Duration = Duration::seconds(300);
/// How long cached keys are accepted while the provider is unreachable.
const MAX_STALE_AGE: Duration = Duration::hours(6);
/// Any client can trigger a fetch with an unknown key id, so fetches are limited to one per interval after a burst.
const FETCH_INTERVAL: Duration = Duration::seconds(10);
const FETCH_BURST: i64 = 3;

/// Outlives each `JwtAuthenticator`, so that editing a token during a provider outage does not discard cached keys.
#[derive(Default)]
pub struct JwksCache(Mutex<BTreeMap<DiscoveryConfig, Arc<Provider>>>);

/// An identity provider whose keys are fetched by discovery.
pub struct Provider {
    config: DiscoveryConfig,
    state: watch::Sender<ProviderState>,
}

#[derive(Default)]
struct ProviderState {
    cached: Option<CachedKeySet>,
    is_fetching: bool,
    last_fetch_failed: bool,
    /// The time at which the full burst is available again. Each fetch advances it by `FETCH_INTERVAL`.
    rate_limit_reset_at: Option<Instant>,
}

struct CachedKeySet {
    key_set: Arc<KeySet>,
    fetched_at: Instant,
}

enum SignatureCheck {
    Valid(Arc<KeySet>),
    Invalid,
    /// The signing key may have been published after the last fetch.
    UnknownKey,
}

impl JwksCache {
    pub(in crate::auth) fn get_or_create_provider(&self, config: DiscoveryConfig) -> Arc<Provider> {
        let create_provider =
            |config: &DiscoveryConfig| Arc::new(Provider { config: config.clone(), state: watch::Sender::default() });
        self.lock_providers().entry(config).or_insert_with_key(create_provider).clone()
    }

    pub(in crate::auth) fn retain_providers(&self, in_use: &BTreeSet<DiscoveryConfig>) {
        self.lock_providers().retain(|config, _| in_use.contains(config));
    }

    fn lock_providers(&self) -> MutexGuard<'_, BTreeMap<DiscoveryConfig, Arc<Provider>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Provider {
    /// Returns true if [`Self::find_verifying_key_set`] would use `key_set` without waiting for a fetch.
    pub fn is_current_key_set(self: &Arc<Self>, key_set: &Arc<KeySet>, now: Instant) -> bool {
        self.get_usable_key_set(now).is_some_and(|current| Arc::ptr_eq(&current, key_set))
    }

    /// Returns the key set that verifies the signature of `jwt`, or `None` if the provider has no such key.
    pub async fn find_verifying_key_set(
        self: &Arc<Self>,
        jwt: &str,
        header: &Header,
        now: Instant,
    ) -> Result<Option<Arc<KeySet>>, AuthenticationError> {
        let check_signature = |key_set: Option<Arc<KeySet>>| match key_set {
            Some(key_set) if key_set.verifies_signature(jwt, header) => SignatureCheck::Valid(key_set),
            Some(key_set) if key_set.contains_key_id(header) => SignatureCheck::Invalid,
            _ => SignatureCheck::UnknownKey,
        };
        match check_signature(self.get_usable_key_set(now)) {
            SignatureCheck::Valid(key_set) => return Ok(Some(key_set)),
            SignatureCheck::Invalid => return Ok(None),
            SignatureCheck::UnknownKey => self.start_fetch(now),
        }
        // `self` owns the sender, so the wait cannot fail.
        drop(self.state.subscribe().wait_for(|state| !state.is_fetching).await);
        let (key_set, last_fetch_failed) = {
            let state = self.state.borrow();
            (state.get_key_set(MAX_STALE_AGE, now), state.last_fetch_failed)
        };
        match check_signature(key_set) {
            SignatureCheck::Valid(key_set) => Ok(Some(key_set)),
            SignatureCheck::UnknownKey if last_fetch_failed => {
                Err(AuthenticationError::ProviderUnavailable { issuer: self.config.issuer.clone() })
            }
            SignatureCheck::Invalid | SignatureCheck::UnknownKey => Ok(None),
        }
    }

    /// Returns fresh keys or, during an outage, stale keys while a background fetch retries. Never waits.
    fn get_usable_key_set(self: &Arc<Self>, now: Instant) -> Option<Arc<KeySet>> {
        let stale = {
            let state = self.state.borrow();
            if let Some(fresh) = state.get_key_set(MAX_FRESH_AGE, now) {
                return Some(fresh);
            }
            // Only a recent failure indicates an outage. After an old one, the provider may have removed a key.
            let is_recent = state.rate_limit_reset_at.is_some_and(|reset_at| now < reset_at.plus(MAX_FRESH_AGE));
            state.get_key_set(MAX_STALE_AGE, now).filter(|_| state.last_fetch_failed && is_recent)?
        };
        self.start_fetch(now);
        Some(stale)
    }

    /// The fetch runs in a separate task, so that one client's disconnect does not cancel it for the other waiters.
    fn start_fetch(self: &Arc<Self>, now: Instant) {
        if !self.state.send_if_modified(|state| state.try_begin_fetch(now)) {
            return;
        }
        let provider = self.clone();
        tokio::spawn(async move {
            let result = provider.config.fetch_jwks().await.inspect_err(|error| {
                let (issuer, error) = (&provider.config.issuer, format!("{error:#}"));
                tracing::warn!(issuer, error, "cannot fetch the keys of a provisioner");
            });
            provider.state.send_modify(|state| {
                (state.is_fetching, state.last_fetch_failed) = (false, result.is_err());
                if let Ok(jwks) = &result {
                    state.cached = Some(CachedKeySet { key_set: Arc::new(jwks.into()), fetched_at: now });
                }
            });
        });
    }
}

impl ProviderState {
    fn get_key_set(&self, max_age: Duration, now: Instant) -> Option<Arc<KeySet>> {
        let CachedKeySet { key_set, fetched_at } = self.cached.as_ref()?;
        // The absolute difference, in case the clock was set back.
        let age = now.since(*fetched_at).max(fetched_at.since(now));
        (age < max_age).then(|| key_set.clone())
    }

    /// Returns false if a fetch is in progress or the rate limit is exceeded.
    fn try_begin_fetch(&mut self, now: Instant) -> bool {
        let burst_window = FETCH_INTERVAL.scale(FETCH_BURST, 1);
        // A reset time far beyond `burst_window` means that the clock was set back, so it is ignored.
        let pending_reset = self.rate_limit_reset_at.filter(|time| *time > now && time.since(now) < MAX_FRESH_AGE);
        let reset_at = pending_reset.unwrap_or(now).plus(FETCH_INTERVAL);
        if self.is_fetching || reset_at.since(now) > burst_window {
            return false;
        }
        (self.is_fetching, self.rate_limit_reset_at) = (true, Some(reset_at));
        true
    }
}
