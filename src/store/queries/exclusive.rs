//! Commits a write that is built under the write lock.

use futures_util::future::join;
use tokio::sync::oneshot;

use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::write::{CommitOutcome, DeferredWrite, Write};

impl Store {
    /// Acquires the write lock, awaits `build_write`, and commits its result. `build_write` must not commit. Returns
    /// [`CommitOutcome::Conflict`] also if it takes too long.
    pub async fn commit_exclusively(&self, build_write: impl Future<Output = Write>) -> Result<CommitOutcome> {
        let ((on_locked, locked), (sender, write)) = (oneshot::channel(), oneshot::channel());
        let build = async {
            if locked.await.is_ok() {
                let _ = sender.send(build_write.await);
            }
        };
        join(self.commit(DeferredWrite { on_locked, write }.into()), build).await.0
    }
}
