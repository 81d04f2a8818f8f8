//! The server's TLS certificate. It is read from files or issued by the server itself, and replaced without a restart.

mod manager;
mod source;

pub use manager::TlsCertificateManager;
pub use source::CertificateSource;
