//! An imported certificate with its chain, ordered from the certificate to the root.

use super::{certificate::Certificate, signature::SignatureStatus};
use crate::pki::{
    BundleError, CertificateDefect, Error, Result,
    pem::{self, Block},
};

/// Bounds the cost of ordering a chain, which is quadratic.
const MAX_CERTIFICATES: usize = 16;

#[derive(Debug, Clone)]
pub struct CertificateBundle {
    pub certificate: Certificate,
    /// The intermediates, starting with the issuer of `certificate`.
    pub chain: Vec<Certificate>,
    /// `None` if no root was provided, or if `certificate` is itself self-signed.
    pub root: Option<Certificate>,
}

impl CertificateBundle {
    /// The result does not depend on the order of `certificates`, nor on duplicates.
    pub fn from_der(mut certificates: Vec<Vec<u8>>) -> Result<Self> {
        certificates.sort_unstable();
        certificates.dedup();
        if certificates.len() > MAX_CERTIFICATES {
            return Err(BundleError::TooManyCertificates { count: certificates.len(), max: MAX_CERTIFICATES }.into());
        }
        let mut remaining = certificates.into_iter().map(Certificate::from_der).collect::<Result<Vec<_>>>()?;
        // If several certificates issued no other, prefer one that is not self-signed, so that an error names the
        // unrelated certificate.
        remaining.sort_by_cached_key(Certificate::is_self_signed);
        let is_issuer = |ca: &Certificate| remaining.iter().any(|other| other != ca && other.is_issued_by(ca));
        let index = remaining.iter().position(|candidate| !is_issuer(candidate)).ok_or(BundleError::NoEndEntity)?;
        let certificate = remaining.remove(index);

        let mut chain = Vec::new();
        loop {
            let last = chain.last().unwrap_or(&certificate);
            match remaining.iter().position(|candidate| last.is_issued_by(candidate)) {
                Some(index) if !last.is_self_signed() => chain.push(remaining.remove(index)),
                _ => break,
            }
        }
        if !remaining.is_empty() {
            return Err(diagnose_broken_chain(&certificate, chain.last().unwrap_or(&certificate), &remaining));
        }
        let root = chain.pop_if(|last| last.is_self_signed());
        Ok(Self { certificate, chain, root })
    }
}

/// `first` and `last` are the ends of the chain, and `unrelated` are the certificates that are not part of it.
fn diagnose_broken_chain(first: &Certificate, last: &Certificate, unrelated: &[Certificate]) -> Error {
    for (child, parent) in unrelated.iter().flat_map(|other| [(last, other), (other, first)]) {
        if child.verify_issuer(parent) == SignatureStatus::Unsupported {
            return child.to_error(CertificateDefect::UnsupportedSignature);
        }
    }
    let unrelated_subjects = unrelated.iter().map(|other| other.subject_text().to_owned()).collect();
    first.to_error(CertificateDefect::BrokenChain { unrelated_subjects })
}

/// Returns the DER of each block in `text`, all of which must be labelled as certificates.
pub fn decode_certificates(text: &str) -> Result<Vec<Vec<u8>>> {
    let blocks = pem::decode(text).map_err(BundleError::from)?;
    if blocks.is_empty() {
        return Err(BundleError::NotPem.into());
    }
    Ok(blocks.iter().map(extract_certificate).collect::<std::result::Result<_, _>>()?)
}

fn extract_certificate(block: &Block) -> std::result::Result<Vec<u8>, BundleError> {
    match block.label.as_str() {
        "CERTIFICATE" | "X509 CERTIFICATE" => Ok(block.der.to_vec()),
        "PKCS7" | "CMS" => Err(BundleError::Pkcs7),
        "TRUSTED CERTIFICATE" => Err(BundleError::TrustSettings),
        _ if block.is_private_key() => Err(BundleError::PrivateKey),
        _ => Err(BundleError::UnexpectedLabel),
    }
}
