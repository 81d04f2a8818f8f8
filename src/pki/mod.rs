//! The X.509, SSH, CRL, OCSP and KRL formats. Private keys are reached only through [`Signer`].

pub(crate) mod algorithm;
pub(crate) mod der;
mod error;
pub(crate) mod oid;
pub(crate) mod pem;
pub mod random;
mod signer;
pub mod ssh;
#[cfg(test)]
pub(crate) mod tests;
pub mod x509;

pub(crate) use self::error::OrInternal;
pub use self::{
    algorithm::SignatureScheme,
    error::{
        BundleError, CaViolation, CertificateDefect, ConstrainedName, ConstraintFailure, Error,
        NameConstraintViolation, Result, SpkiError,
    },
    pem::MalformedPem,
    signer::Signer,
};
