//! Revokes certificates, and publishes revocations as CRLs, OCSP responses and KRLs.

mod crl;
mod crl_scope;
mod file_cache;
mod krl;
mod ocsp;
mod publisher;
mod revoker;
mod this_update;

pub use file_cache::PublishedFile;
pub use ocsp::{OcspResponse, OcspValidity};
pub use publisher::{CrlSelector, RevocationPublisher};
pub use revoker::{RevocationResult, Revoker};
