//! Converts a raw certificate spec to its normalized form.

mod common;
mod ssh;
mod x509;

pub use common::{DesiredCertificate, NormalizeInput};
pub use ssh::{normalize_ssh, parse_ssh_defaults};
pub use x509::{normalize_x509, parse_x509_defaults};
