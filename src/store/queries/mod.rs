//! The read methods of `Store` and the mutation methods of `Write`, grouped by subject.

mod certificates;
mod counts;
mod events;
mod exclusive;
mod issued;
mod listing;
mod live_leaves;
mod master_key;
mod resources;
mod retention;
mod revocations;
mod signing_keys;
mod time;

pub use counts::{CountScope, ExpiryPeriods, StateCounts};
pub use events::EventEntry;
pub use listing::{CertificateFilter, ListCursor, NamePage};
pub use master_key::{KeyEncryptionRow, ReencryptedKey};
pub use resources::{IssuerRow, IssuerRows};
pub use retention::RetentionPage;
pub use revocations::{RevocationList, RevocationState, StoredCrl};
pub use signing_keys::LatestExpiry;
