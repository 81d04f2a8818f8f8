//! What a request changed, and why.

use crate::spec::{Action, Change, Reason};

#[derive(Clone, Debug)]
pub struct ReconcileResult {
    pub action: Action,
    pub reasons: Vec<Reason>,
    pub diff: Vec<Change>,
}

impl ReconcileResult {
    pub(super) const CREATED: Self = Self { action: Action::Created, reasons: Vec::new(), diff: Vec::new() };

    pub(super) fn for_existing(reasons: Vec<Reason>, diff: Vec<Change>) -> Self {
        let action = match (reasons.is_empty(), diff.is_empty()) {
            (false, _) => Action::Reissued,
            (true, false) => Action::Updated,
            (true, true) => Action::Unchanged,
        };
        Self { action, reasons, diff }
    }

    pub fn changed(&self) -> bool {
        self.action != Action::Unchanged
    }

    pub(super) fn format_reasons(&self) -> String {
        self.reasons.iter().map(|reason| reason.as_str()).collect::<Vec<_>>().join(", ")
    }
}

/// The result of an idempotent operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeStatus {
    Changed,
    Unchanged,
}

impl ChangeStatus {
    pub fn is_changed(self) -> bool {
        self == Self::Changed
    }
}
