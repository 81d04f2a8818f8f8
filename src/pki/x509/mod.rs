//! X.509: parsing public keys, CSRs and certificates; signing certificates, CSRs, CRLs and OCSP responses.

mod authority;
mod builder;
mod bundle;
mod ca_validation;
mod certificate;
mod crl;
mod extension;
mod key_parser;
mod name;
mod name_constraints;
pub mod ocsp;
mod pem_text;
mod public_key;
mod signature;
mod template;

pub(crate) use self::bundle::decode_certificates;
pub use self::{
    authority::Authority,
    bundle::CertificateBundle,
    certificate::Certificate,
    crl::{CrlTemplate, RevokedCertificate, find_distribution_point},
    extension::RevocationUrls,
    key_parser::{CsrNameError, KeyParseError, PemKeyParser},
    name::{DistinguishedNameError, GeneralNameError, encode_subject},
    pem_text::{PemCertificatesError, certificate_to_pem, crl_to_pem, public_key_to_pem, split_pem_certificates},
    template::{CaTemplate, LeafTemplate, create_ca_csr, sign_root},
};
