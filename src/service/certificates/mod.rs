//! X.509 and SSH certificates, which share one reconcile path.

mod dry_run;
mod exporter;
mod history;
mod inventory;
mod issue;
mod kind;
mod manager;
mod ownership;
mod plan;
mod renewer;
mod request;
mod ssh;
mod status;
mod stored;
mod summary;
mod x509;

pub(super) use dry_run::DryRunState;
pub use exporter::{CertificateExporter, FileRequest, SshFile, X509File};
pub use history::Generation;
pub use inventory::{CertificateInventory, Label, ListFilter};
pub use kind::CertificateKind;
pub use manager::{CertificateManager, DeleteMode};
pub(super) use renewer::{RenewalOutcome, Renewer};
pub use ssh::Ssh;
pub use status::CertificateStatus;
pub(super) use stored::StoredCertificate;
pub use summary::{ExpiryPeriod, Summary};
pub use x509::X509;
