//! The description of one atomic write. The methods that add statements to it are in `queries`.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::precondition::Precondition;
use crate::store::rows::{CertificateWrite, Epoch, Epochs, EventRow, IssuedRow, RevocationRow};
use crate::store::sql::Sql;

/// Preconditions and changes. Either all the changes are committed or none is.
#[derive(Default)]
pub struct Write {
    pub certificate: Option<CertificateWrite>,
    pub issued: Vec<IssuedRow>,
    pub events: Vec<EventRow>,
    pub(in crate::store) revocations: Vec<RevocationRow>,
    pub(in crate::store) statements: Vec<Sql>,
    /// A [`Precondition::SigningEpochs`], stored separately because a batchable write can check it without a query.
    pub(super) signing_epochs: Option<Epochs>,
    pub(super) preconditions: Vec<Precondition>,
    access_checks: Vec<AccessCheck>,
    /// If set, this write is only a placeholder for that one.
    pub(super) deferred: Option<DeferredWrite>,
}

/// A precondition on a token, provisioner or policy that was satisfied at `epoch` or later.
struct AccessCheck {
    epoch: Epoch,
    precondition: Arc<Precondition>,
}

/// A write that is built only after the write lock has been acquired.
pub struct DeferredWrite {
    pub on_locked: oneshot::Sender<()>,
    pub write: oneshot::Receiver<Write>,
}

impl From<DeferredWrite> for Write {
    fn from(deferred: DeferredWrite) -> Self {
        Self { deferred: Some(deferred), ..Self::default() }
    }
}

#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitOutcome {
    Committed,
    /// A precondition was not satisfied and nothing was written. Read the current state and retry.
    Conflict,
}

impl Write {
    /// Makes the commit return [`CommitOutcome::Conflict`] unless `precondition` is satisfied.
    pub fn require(&mut self, precondition: Precondition) {
        match precondition {
            Precondition::SigningEpochs(epochs) if self.signing_epochs.is_none() => self.signing_epochs = Some(epochs),
            other => self.preconditions.push(other),
        }
    }

    /// Like [`Self::require`], for a token, provisioner or policy that was read at the access epoch `epoch`. It costs no
    /// query unless that epoch has changed.
    pub fn require_access(&mut self, epoch: Epoch, precondition: Arc<Precondition>) {
        self.access_checks.push(AccessCheck { epoch, precondition });
    }

    /// Returns the access preconditions that `current_epoch` does not prove. `None` proves nothing.
    pub(super) fn list_unproven_access(&self, current_epoch: Option<Epoch>) -> impl Iterator<Item = &Precondition> {
        self.access_checks
            .iter()
            .filter(move |check| Some(check.epoch) != current_epoch)
            .map(|check| &*check.precondition)
    }

    /// Returns true if the write needs no query of its own, so that it can share every statement with other writes.
    pub(super) fn is_batchable(&self) -> bool {
        self.preconditions.is_empty() && self.statements.is_empty() && self.revocations.is_empty()
    }

    /// Returns the number of ids that the write takes from `meta.sequence`. All its revocations share one.
    pub(super) fn count_ids(&self) -> usize {
        self.issued.len() + self.events.len() + usize::from(!self.revocations.is_empty())
    }
}
