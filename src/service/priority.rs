//! Commits a write that competing writers must not be able to starve, such as a revocation.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::authentication::RequestContext;
use super::error::{Error, Result};
use super::retry::commit;
use crate::store::{CommitOutcome, Store, Write};

pub struct Prepared<T> {
    /// `None` if there is nothing to change.
    pub write: Option<Write>,
    pub output: T,
}

/// The first attempt is optimistic. After a conflict, `prepare` runs while the database's write lock is held, so it
/// must only read, and only a bounded number of rows.
pub async fn commit_with_priority<T, F>(
    store: &Store,
    context: &RequestContext,
    subject: impl Display,
    prepare: impl Fn(RequestContext) -> F,
) -> Result<T>
where
    F: Future<Output = Result<Prepared<T>>>,
{
    let is_retry = &AtomicBool::new(false);
    let attempt = |context| {
        let prepared = prepare(context);
        async move {
            if !is_retry.swap(true, Relaxed) {
                let Prepared { write, output } = prepared.await?;
                if let Some(write) = write {
                    commit(store, write).await?;
                }
                return Ok(output);
            }
            let mut result = Err(Error::WriteConflict);
            let build_write = async {
                let mut prepared = prepared.await;
                let write = prepared.as_mut().ok().and_then(|prepared| prepared.write.take());
                result = prepared.map(|prepared| prepared.output);
                write.unwrap_or_default()
            };
            match store.commit_exclusively(build_write).await? {
                CommitOutcome::Committed => result,
                CommitOutcome::Conflict => Err(Error::WriteConflict),
            }
        }
    };
    context.retry_on_conflict(subject, attempt).await
}
