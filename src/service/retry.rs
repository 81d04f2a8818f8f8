//! Optimistic concurrency: read, decide, commit with preconditions, and start over on a conflict.

use std::fmt::Display;

use super::error::{Error, Result};
use crate::store::{CommitOutcome, Store, Write};

const MAX_ATTEMPTS: usize = 100;

/// Commits `write`, or returns [`Error::WriteConflict`] if one of its preconditions is not satisfied.
pub async fn commit(store: &Store, write: Write) -> Result<()> {
    match store.commit(write).await? {
        CommitOutcome::Committed => Ok(()),
        CommitOutcome::Conflict => Err(Error::WriteConflict),
    }
}

/// Repeats `attempt` while it returns [`Error::WriteConflict`]. Each attempt must read the state that it depends on.
/// `subject` names the contended resource in the error.
pub async fn retry_on_conflict<T, F>(subject: impl Display, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    for _ in 0..MAX_ATTEMPTS {
        match attempt().await {
            Err(Error::WriteConflict) => {}
            result => return result,
        }
    }
    Err(Error::TooManyConflicts { subject: subject.to_string(), attempt_count: MAX_ATTEMPTS })
}
