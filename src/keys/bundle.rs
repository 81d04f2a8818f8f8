//! Import of a certificate with its chain and, optionally, its private key.

use super::{
    error::{Pkcs12Error, PrivateKeyError, Result},
    pkcs12::import_pkcs12,
    private_key::PrivateKey,
};
use crate::pki::x509::{CertificateBundle, decode_certificates};

#[derive(Clone, Copy, Default)]
pub struct BundleInput<'a> {
    /// These certificates are added to those in `pkcs12_base64`.
    pub certificate_pem: Option<&'a str>,
    pub private_key: Option<&'a str>,
    pub pkcs12_base64: Option<&'a str>,
    pub passphrase: Option<&'a str>,
}

#[derive(Debug, Clone)]
pub struct ImportedBundle {
    pub certificates: CertificateBundle,
    /// Matches `certificates.certificate`.
    pub key: Option<PrivateKey>,
}

/// The result does not depend on the order or encoding of the input, nor on duplicate certificates.
///
/// Key derivation from the passphrase can take seconds, so do not call this on an async thread.
pub fn import_bundle(input: BundleInput) -> Result<ImportedBundle> {
    let mut certificates = input.certificate_pem.map(decode_certificates).transpose()?.unwrap_or_default();
    let key = match (input.private_key, input.pkcs12_base64) {
        (Some(_), Some(_)) => return Err(Pkcs12Error::ConflictsWithPrivateKey.into()),
        (Some(text), None) => Some(PrivateKey::import(text, input.passphrase)?),
        (None, Some(base64)) => {
            let content = import_pkcs12(base64, input.passphrase)?;
            certificates.extend(content.certificates);
            content.key
        }
        (None, None) => None,
    };
    let certificates = CertificateBundle::from_der(certificates)?;
    let certificate = &certificates.certificate;
    if key.as_ref().is_some_and(|key| key.public_key().spki() != certificate.spki()) {
        let error = PrivateKeyError::CertificateMismatch { subject: certificate.subject_text().to_owned() };
        return Err(if input.pkcs12_base64.is_some() { Pkcs12Error::PrivateKey(error).into() } else { error.into() });
    }
    Ok(ImportedBundle { certificates, key })
}
