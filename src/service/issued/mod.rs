//! The immutable record of each issued certificate, leaf or intermediate, which issuers, certificates and revocation
//! all use.

mod generations;
mod query;
mod record;
mod revoke;
mod serial;

pub use generations::{NameRevocation, RevokedGenerations};
pub use query::{find_accessible_by_serial, is_accessible, list_relied_on_for_key, list_unexpired_for_key};
pub use record::{IssuedIdentity, IssuedRecord, Predecessor};
pub use revoke::{REVOCATION_LISTED_AFTER_EXPIRY, add_revocations, needs_revocation};
pub use serial::{decode_ssh_serial, format_serial};
