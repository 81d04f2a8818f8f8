//! The interface between a background job and its scheduler.

use futures_util::future::BoxFuture;

pub trait Job: Send + Sync {
    fn name(&self) -> &'static str;

    /// Does a bounded part of the work that is due.
    fn run_step(&self) -> BoxFuture<'_, anyhow::Result<JobProgress>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobProgress {
    MoreWork,
    Idle,
}
