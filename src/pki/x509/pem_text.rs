//! PEM text of certificates, CRLs and public keys.

use crate::{
    pki::pem::{self, Block, MalformedPem},
    spec::x509::PublicKey,
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PemCertificatesError {
    #[error(transparent)]
    Pem(#[from] MalformedPem),
    #[error("must be one or more certificates in PEM")]
    NotCertificates,
}

pub fn certificate_to_pem(der: &[u8]) -> String {
    pem::encode("CERTIFICATE", der)
}

pub fn crl_to_pem(der: &[u8]) -> String {
    pem::encode("X509 CRL", der)
}

pub fn public_key_to_pem(key: &PublicKey) -> String {
    pem::encode("PUBLIC KEY", key.spki())
}

/// Returns each certificate in `text` as a separate, normalized PEM block.
pub fn split_pem_certificates(text: &str) -> Result<Vec<String>, PemCertificatesError> {
    let is_certificate = |block: &Block| x509_parser::parse_x509_certificate(&block.der).is_ok();
    let blocks = pem::decode(text)?;
    if blocks.is_empty() || !blocks.iter().all(is_certificate) {
        return Err(PemCertificatesError::NotCertificates);
    }
    Ok(blocks.iter().map(|block| certificate_to_pem(&block.der)).collect())
}
