//! Group commit: all queued writes share one transaction, and a failing write does not fail the others.

use super::builder::{CommitOutcome, Write};
use super::exclusive::run_deferred_write;
use super::transaction::{TransactionError, run_transaction};
use crate::store::batch::BatchHandler;
use crate::store::database::DedicatedConnection;
use crate::store::error::{Error, Result};

pub struct GroupCommit;

impl BatchHandler<Write, CommitOutcome> for GroupCommit {
    async fn run_batch(&self, connection: &mut DedicatedConnection, writes: Vec<Write>) -> Vec<Result<CommitOutcome>> {
        let (mut results, mut group) = (Vec::with_capacity(writes.len()), Vec::with_capacity(writes.len()));
        for mut write in writes {
            let Some(deferred) = write.deferred.take() else {
                group.push(write);
                continue;
            };
            results.extend(commit_group(connection, &std::mem::take(&mut group)).await);
            results.push(run_deferred_write(connection, deferred).await);
        }
        results.extend(commit_group(connection, &group).await);
        results
    }
}

async fn commit_group(connection: &mut DedicatedConnection, writes: &[Write]) -> Vec<Result<CommitOutcome>> {
    let mut results = Vec::with_capacity(writes.len());
    // A stack with the earliest writes on top, so that `results` is in the order of `writes`.
    let mut groups = Vec::from_iter((!writes.is_empty()).then_some(writes));
    while let Some(group) = groups.pop() {
        let was_reused = connection.is_connected();
        let error = match run_transaction(connection, group).await {
            Ok(outcomes) => {
                results.extend(outcomes.into_iter().map(Ok));
                continue;
            }
            Err(error) => error,
        };
        connection.disconnect();
        match error {
            // The connection may have gone stale, so retry on a new one.
            TransactionError::Begin(Error::Database(_)) if was_reused => groups.push(group),
            // Bisect the group to isolate the failing write.
            TransactionError::Write(Error::Database(_)) if group.len() > 1 => {
                let (first_half, second_half) = group.split_at(group.len() / 2);
                groups.extend([second_half, first_half]);
            }
            // A random serial number collided with a stored one. The retry generates another.
            TransactionError::Write(error) if is_unique_violation(&error) => {
                results.push(Ok(CommitOutcome::Conflict));
            }
            TransactionError::Write(error) | TransactionError::Commit(error) => {
                results.extend(group.iter().map(|_| Err(error.clone())));
            }
            TransactionError::Begin(error) => {
                results.resize(writes.len(), Err(error));
                break;
            }
        }
    }
    results
}

fn is_unique_violation(error: &Error) -> bool {
    let Error::Database(error) = error else { return false };
    error.as_database_error().is_some_and(|error| error.is_unique_violation())
}
