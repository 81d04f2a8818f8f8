//! Many PUTs in one request. All entries are validated by a dry run first, so one invalid spec applies nothing.

mod applier;
mod document;
mod result;

pub use applier::{Applier, ApplyMode};
pub use document::{MAX_APPLY_BYTES, MAX_APPLY_ENTRIES};
pub use result::{ApplyEntries, ApplyResult};
