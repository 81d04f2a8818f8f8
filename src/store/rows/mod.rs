//! The row types that both queries and writes use, each with its column encoding.

mod certificate;
mod epochs;
mod event;
mod issued;
mod resource;
mod revocation;

pub use certificate::{
    CertificateLookup, CertificateRow, CertificateWrite, CurrentVersion, RenewalSchedule, StoredVersion,
};
pub use epochs::{Epoch, Epochs};
pub use event::EventRow;
pub use issued::{IssuedCertificate, IssuedRow, Revocation};
pub use resource::{Collection, ResourceRow};
pub use revocation::RevocationRow;
