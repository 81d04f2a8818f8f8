//! X.509 and SSH issuers: their keys, chains, rotation and renewal.

mod anchor;
mod backend;
mod certify;
mod changeset;
mod constraints;
mod distrust;
mod identity;
mod issuer;
mod key;
mod lifecycle;
mod lineage;
mod manager;
mod put;
mod record;
mod registry;
mod request;
mod snapshot;
mod status;

pub use distrust::{Distrust, DistrustedKeys};
pub use issuer::Issuer;
pub use key::IssuerKey;
pub(super) use lifecycle::{has_due_work, mark_revoked, reencrypt_keys};
pub(super) use manager::BuiltInIssuer;
pub use manager::IssuerManager;
pub use put::UsageCheck;
pub use record::KeyState;
pub use registry::IssuerRegistry;
pub use snapshot::IssuerSnapshot;
pub use status::{IssuerState, IssuerStatus, KeyStatus};
