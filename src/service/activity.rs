//! Counters of certificate operations. An update is one atomic addition; labels are attached during a scrape.

use prometheus_client::metrics::counter::Counter;

use super::reconcile_result::ReconcileResult;
use crate::spec::{Action, Reason};
use crate::store::Kind;

#[derive(Default)]
pub struct ActivityCounters {
    x509: KindCounters,
    ssh: KindCounters,
}

#[derive(Default)]
pub struct KindCounters {
    pub actions: [Counter; Action::ALL.len()],
    pub reasons: [Counter; Reason::ALL.len()],
    pub renewal_failures: Counter,
}

impl ActivityCounters {
    pub fn for_kind(&self, kind: Kind) -> &KindCounters {
        if kind == Kind::X509 { &self.x509 } else { &self.ssh }
    }

    pub fn record(&self, kind: Kind, result: &ReconcileResult) {
        let counters = self.for_kind(kind);
        let reasons = result.reasons.iter().filter_map(|reason| counters.reasons.get(*reason as usize));
        for counter in counters.actions.get(result.action as usize).into_iter().chain(reasons) {
            counter.inc();
        }
    }
}
