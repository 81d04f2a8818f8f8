//! Atomic writes with optimistic concurrency control, and their group commit.

mod builder;
mod exclusive;
mod group_commit;
mod precondition;
#[cfg(test)]
mod tests;
mod transaction;

pub use builder::{CommitOutcome, DeferredWrite, Write};
pub use group_commit::GroupCommit;
pub use precondition::Precondition;
