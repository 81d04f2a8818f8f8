//! A parsed X.509 certificate.

use x509_parser::{certificate::X509Certificate, extensions::ParsedExtension, prelude::FromDer};

use super::{
    name, public_key,
    signature::{self, SignatureStatus},
};
use crate::{
    pki::{BundleError, CertificateDefect, Error, Result, SpkiError, der},
    spec::{
        Digest, Instant, KeyId,
        x509::{PublicKey, San, Verification},
    },
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Certificate {
    der: Vec<u8>,
    serial: Vec<u8>,
    not_before: Instant,
    not_after: Instant,
    subject_der: Vec<u8>,
    subject_text: String,
    sans: Vec<San>,
    path_length: Option<u32>,
    key: SubjectKey,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum SubjectKey {
    Supported(PublicKey),
    Unsupported { spki: Vec<u8>, error: SpkiError },
}

impl Certificate {
    pub fn from_der(der: Vec<u8>) -> Result<Self> {
        let parsed = parse_der(&der)?;
        let mut sans = Vec::new();
        let mut path_length = None;
        for extension in parsed.extensions() {
            match extension.parsed_extension() {
                ParsedExtension::SubjectAlternativeName(names) => {
                    sans = names.general_names.iter().filter_map(|name| name::parse_san(name).ok()).collect();
                }
                ParsedExtension::BasicConstraints(constraints) => path_length = constraints.path_len_constraint,
                _ => {}
            }
        }
        Ok(Self {
            serial: der::trim_leading_zeros(parsed.raw_serial()).to_vec(),
            not_before: Instant::from_unix(parsed.validity.not_before.timestamp()),
            not_after: Instant::from_unix(parsed.validity.not_after.timestamp()),
            subject_der: parsed.subject.as_raw().to_vec(),
            subject_text: name::format_name(&parsed.subject),
            key: match public_key::from_spki(&parsed.subject_pki, Verification::Required) {
                Ok(key) => SubjectKey::Supported(key),
                Err(error) => SubjectKey::Unsupported { spki: parsed.subject_pki.raw.to_vec(), error },
            },
            sans,
            path_length,
            der,
        })
    }

    pub fn der(&self) -> &[u8] {
        &self.der
    }

    /// Big-endian, without leading zeros.
    pub fn serial(&self) -> &[u8] {
        &self.serial
    }

    pub fn not_before(&self) -> Instant {
        self.not_before
    }

    pub fn not_after(&self) -> Instant {
        self.not_after
    }

    pub fn subject_der(&self) -> &[u8] {
        &self.subject_der
    }

    /// The subject as an RFC 4514 string.
    pub fn subject_text(&self) -> &str {
        &self.subject_text
    }

    /// The normalized SANs. Those that a spec cannot express are omitted.
    pub fn sans(&self) -> &[San] {
        &self.sans
    }

    /// The canonical encoding for a supported key type, otherwise the certificate's encoding.
    pub fn spki(&self) -> &[u8] {
        match &self.key {
            SubjectKey::Supported(key) => key.spki(),
            SubjectKey::Unsupported { spki, .. } => spki,
        }
    }

    pub fn key_id(&self) -> KeyId {
        KeyId(Digest::of(self.spki()))
    }

    pub fn path_length(&self) -> Option<u32> {
        self.path_length
    }

    /// Also true if the signature algorithm is unsupported, because verifiers do not check a root's self-signature.
    pub fn is_self_signed(&self) -> bool {
        self.verify_issuer(self) != SignatureStatus::Invalid
    }

    /// Returns true if the issuer name matches and the signature verifies.
    pub fn is_issued_by(&self, issuer: &Self) -> bool {
        self.verify_issuer(issuer) == SignatureStatus::Valid
    }

    /// Checks that this CA certificate certifies `issuer_key`.
    pub fn check_public_key(&self, issuer_key: &PublicKey) -> Result<()> {
        if self.spki() == issuer_key.spki() { Ok(()) } else { Err(self.to_error(CertificateDefect::KeyMismatch)) }
    }

    pub(super) fn verify_issuer(&self, issuer: &Self) -> SignatureStatus {
        let (Ok(child), Ok(parent)) = (self.parse(), issuer.parse()) else { return SignatureStatus::Invalid };
        if name::canonicalize(&child.issuer) != name::canonicalize(&parent.subject) {
            return SignatureStatus::Invalid;
        }
        let SubjectKey::Supported(key) = &issuer.key else { return SignatureStatus::Unsupported };
        signature::verify(key, &child.signature_algorithm, child.tbs_certificate.as_ref(), &child.signature_value.data)
    }

    pub(super) fn require_supported_key(&self) -> Result<&PublicKey> {
        match &self.key {
            SubjectKey::Supported(key) => Ok(key),
            SubjectKey::Unsupported { error, .. } => Err(self.to_error(CertificateDefect::UnusableKey(error.clone()))),
        }
    }

    pub(super) fn parse(&self) -> Result<X509Certificate<'_>> {
        parse_der(&self.der)
    }

    /// Returns an error that identifies this certificate by its subject.
    pub(super) fn to_error(&self, defect: CertificateDefect) -> Error {
        Error::Certificate { subject: self.subject_text.clone(), defect }
    }
}

pub(super) fn find_subject_key_id<'a>(certificate: &X509Certificate<'a>) -> Option<&'a [u8]> {
    certificate.extensions().iter().find_map(|extension| match extension.parsed_extension() {
        ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0),
        _ => None,
    })
}

pub(super) fn parse_der(der: &[u8]) -> Result<X509Certificate<'_>> {
    match X509Certificate::from_der(der) {
        Ok(([], certificate)) => Ok(certificate),
        _ => Err(BundleError::MalformedCertificate.into()),
    }
}
