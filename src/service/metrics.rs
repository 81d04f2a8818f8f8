//! Prometheus metrics of certificate operations and of the database's content. No label value comes from a caller.

use std::sync::Arc;

use prometheus_client::metrics::{counter::Counter, family::Family, gauge::ConstGauge, gauge::Gauge};
use prometheus_client::registry::Registry;

use super::activity::ActivityCounters;
use super::clock::Clock;
use super::clock_metrics::collect_clock_health;
use super::error::Result;
use super::issuers::{DistrustedKeys, IssuerRegistry, IssuerSnapshot, IssuerState};
use super::state_counter::StateCounter;
use crate::spec::{Action, Reason, State};
use crate::store::{Kind, Store};

type Labelled<const N: usize, M> = Family<[(&'static str, &'static str); N], M>;

const KIND_LABELS: [(Kind, &str); 2] = [(Kind::X509, "x509"), (Kind::Ssh, "ssh")];
/// Shorter than a scraper's timeout, so that an unresponsive database is reported.
const QUERY_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);

pub struct MetricsCollector {
    clock: Clock,
    issuers: Arc<IssuerRegistry>,
    activity: Arc<ActivityCounters>,
    distrusted_keys: DistrustedKeys,
    state_counter: Arc<StateCounter>,
}

impl MetricsCollector {
    pub(super) fn new(
        store: &Arc<Store>,
        clock: &Clock,
        issuers: &Arc<IssuerRegistry>,
        activity: &Arc<ActivityCounters>,
    ) -> Self {
        let distrusted_keys = DistrustedKeys::new(store, issuers);
        let state_counter = Arc::new(StateCounter::new(store, clock));
        let (clock, issuers, activity) = (clock.clone(), issuers.clone(), activity.clone());
        Self { clock, issuers, activity, distrusted_keys, state_counter }
    }

    /// Registers the current values. The counters are registered even if the database is unavailable.
    pub async fn collect(&self, registry: &mut Registry) {
        self.collect_activity(registry);
        collect_clock_health(&self.clock, registry);
        let collect_stored = async {
            let snapshot = self.issuers.load_current().await?;
            self.collect_issuers(registry, &snapshot);
            self.collect_certificates(registry, &snapshot).await
        };
        let is_up = matches!(tokio::time::timeout(QUERY_TIMEOUT, collect_stored).await, Ok(Ok(())));
        let help = "Whether the database responded during this scrape";
        registry.register("database_up", help, ConstGauge::new(i64::from(is_up)));
    }

    fn collect_activity(&self, registry: &mut Registry) {
        let (actions, reasons, failures): (Labelled<2, Counter>, Labelled<2, Counter>, Labelled<1, Counter>) =
            Default::default();
        for (kind, label) in KIND_LABELS {
            let (counters, kind_label) = (self.activity.for_kind(kind), ("kind", label));
            for (action, counter) in Action::ALL.iter().zip(&counters.actions) {
                actions.get_or_create(&[kind_label, ("action", action.as_str())]).inc_by(counter.get());
            }
            for (reason, counter) in Reason::ALL.iter().zip(&counters.reasons) {
                reasons.get_or_create(&[kind_label, ("reason", reason.as_str())]).inc_by(counter.get());
            }
            failures.get_or_create(&[kind_label]).inc_by(counters.renewal_failures.get());
        }
        registry.register("certificate_actions", "Results of PUT, apply and automatic renewal", actions);
        registry.register("reissues", "Reissues, counted once for each of their reasons", reasons);
        registry.register("renewal_failures", "Automatic renewals that failed", failures);
    }

    async fn collect_certificates(&self, registry: &mut Registry, snapshot: &IssuerSnapshot) -> Result<()> {
        let (states, nearest_expiry): (Labelled<2, Gauge>, Labelled<1, Gauge>) = Default::default();
        for (kind, label) in KIND_LABELS {
            let now = self.clock.now();
            let distrusted_keys = self.distrusted_keys.list_ids(snapshot.epoch(), kind, now).await?;
            let Some(totals) = self.state_counter.load_totals(kind, distrusted_keys).await? else { continue };
            for &state in State::ALL {
                states.get_or_create(&[("kind", label), ("state", state.as_str())]).set(totals.counts.get(state));
            }
            if let Some(expiry) = totals.earliest_expiry {
                nearest_expiry.get_or_create(&[("kind", label)]).set(expiry.unix() - now.unix());
            }
        }
        registry.register("certificates", "Current certificates, by state", states);
        let help = "Time until the earliest expiry of a certificate that is neither expired nor revoked";
        registry.register("certificate_nearest_expiry_seconds", help, nearest_expiry);
        Ok(())
    }

    fn collect_issuers(&self, registry: &mut Registry, snapshot: &IssuerSnapshot) {
        let now = self.clock.now();
        let gauges = Labelled::<2, Gauge>::default();
        for (kind, label) in KIND_LABELS {
            let states: Vec<_> = snapshot.by_name(kind).values().map(|issuer| issuer.get_state(now)).collect();
            for state in IssuerState::ALL {
                let count = states.iter().filter(|other| *other == state).count();
                gauges.get_or_create(&[("kind", label), ("state", state.as_str())]).set(count as i64);
            }
        }
        registry.register("issuers", "Issuers, by the state of their active key", gauges);
        let active_keys = snapshot.by_name(Kind::X509).values().filter_map(|issuer| issuer.active_key().ok());
        if let Some(expiry) = active_keys.clone().filter_map(|key| key.chain_expiry()).min() {
            let help = "Time until the earliest expiry of an X.509 issuer's chain; negative after it";
            registry.register("issuer_nearest_expiry_seconds", help, ConstGauge::new(expiry.unix() - now.unix()));
        }
        let due_count = active_keys.filter(|key| key.needs_manual_rotation(now)).count();
        let help = "Roots and external CAs that are due for renewal or expired, and need a manual rotation";
        registry.register("roots_due", help, ConstGauge::new(due_count as i64));
    }
}
