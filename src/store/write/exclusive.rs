//! Pessimistic commits: the write is built while the write lock is held, so no other writer can invalidate it.

use std::time::Duration;

use super::builder::{CommitOutcome, DeferredWrite};
use super::transaction::{TransactionError, lock_database, run_locked_transaction};
use crate::store::database::DedicatedConnection;
use crate::store::error::Result;

/// All other writers wait while the write is being built.
const BUILD_TIMEOUT: Duration = Duration::from_secs(2);

/// Has a transaction of its own, because the builder reads through other connections and must see all earlier writes.
pub async fn run_deferred_write(
    connection: &mut DedicatedConnection,
    deferred: DeferredWrite,
) -> Result<CommitOutcome> {
    let was_reused = connection.is_connected();
    let run = async {
        lock_database(connection).await?;
        let _ = deferred.on_locked.send(());
        match tokio::time::timeout(BUILD_TIMEOUT, deferred.write).await {
            Ok(Ok(write)) => run_locked_transaction(connection, &write).await.map(Some),
            Ok(Err(_)) | Err(_) => Ok(None),
        }
    };
    let result = match run.await {
        Ok(Some(outcome)) => return Ok(outcome),
        Ok(None) => Ok(CommitOutcome::Conflict),
        // The connection may have gone stale, and the retry uses a new one.
        Err(TransactionError::Begin(_)) if was_reused => Ok(CommitOutcome::Conflict),
        Err(TransactionError::Begin(error) | TransactionError::Write(error) | TransactionError::Commit(error)) => {
            Err(error)
        }
    };
    // This also rolls the transaction back.
    connection.disconnect();
    result
}
