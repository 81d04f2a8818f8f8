//! Counts the certificates that a caller may read, by state and by expiry.

use crate::auth::Caller;
use crate::service::error::Result;
use crate::spec::{Instant, State};
use crate::store::{CountScope, ExpiryPeriods, Kind, StateCounts, Store};

pub struct Summary {
    pub now: Instant,
    pub states: StateCounts,
    pub periods: Vec<ExpiryPeriod>,
    /// The certificates that expire after the last period.
    pub later: StateCounts,
}

pub struct ExpiryPeriod {
    pub end: Instant,
    pub counts: StateCounts,
}

pub async fn summarize(
    store: &Store,
    caller: &Caller,
    kind: Kind,
    periods: ExpiryPeriods,
    distrusted_keys: &[String],
) -> Result<Summary> {
    let mut counts = vec![StateCounts::default(); periods.count + 1];
    match caller.scope() {
        None => {
            store.count_by_expiry(kind, None, periods, distrusted_keys, &mut counts).await?;
        }
        Some(scope) => {
            for policy in scope.policies() {
                let is_in_scope = |name: &str| scope.contains(name, Some(policy.as_str()));
                let name_filter = (!scope.contains_entire_prefix()).then_some(&is_in_scope as _);
                let scope = CountScope { policy, name_prefix: scope.name_prefix(), name_filter };
                store.count_by_expiry(kind, Some(scope), periods, distrusted_keys, &mut counts).await?;
            }
        }
    }
    let mut states = StateCounts::default();
    for &state in State::ALL {
        *states.get_mut(state) = counts.iter().map(|period| period.get(state)).sum();
    }
    let later = counts.pop().unwrap_or_default();
    let to_period = |(counts, number)| ExpiryPeriod { end: periods.now.plus(periods.length.scale(number, 1)), counts };
    Ok(Summary { now: periods.now, states, periods: counts.into_iter().zip(1..).map(to_period).collect(), later })
}
