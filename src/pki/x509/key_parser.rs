//! Parsing a public key from PEM or from a certificate signing request (RFC 2986).

use std::collections::BTreeSet;

use x509_parser::{
    certification_request::X509CertificationRequest, cri_attributes::ParsedCriAttribute, extensions::ParsedExtension,
    prelude::FromDer, x509::SubjectPublicKeyInfo,
};

use super::{
    name::{self, DistinguishedNameError, GeneralNameError},
    public_key,
    signature::{self, SignatureStatus},
};
use crate::{
    pki::{
        SpkiError, oid,
        pem::{self, Block, MalformedPem},
    },
    spec::x509::{Csr, CsrNames, KeyParser, PublicKey, Verification},
};

const CSR_LABELS: [&str; 2] = ["CERTIFICATE REQUEST", "NEW CERTIFICATE REQUEST"];

/// Why a `public_key` or a `csr` is rejected. Each message follows the name of the field.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KeyParseError {
    #[error(transparent)]
    Pem(#[from] MalformedPem),
    #[error("contains a private key, which must stay with you: send only the public key")]
    ContainsPrivateKey,
    #[error("has several PEM blocks: send one")]
    MultipleBlocks,
    #[error(
        "is not a PEM public key: `openssl pkey -pubout -in KEY` prints one, and `ssh-keygen -e -m PKCS8 -f KEY.pub` \
         converts an SSH key"
    )]
    NotPublicKey,
    #[error("is a certificate: `openssl x509 -noout -pubkey -in FILE` prints its key")]
    UnexpectedCertificate,
    #[error("is a certificate request: send it as `csr`")]
    UnexpectedCsr,
    #[error(transparent)]
    PublicKey(#[from] SpkiError),
    #[error(
        "is not a PEM certificate request: `openssl req -new -key KEY` creates one, and a public key belongs in \
         `public_key`"
    )]
    NotCsr,
    #[error("is malformed: check it with `openssl req -noout -verify -in FILE`")]
    MalformedCsr,
    #[error("its signature does not verify: create it again with `openssl req -new -key KEY`")]
    InvalidCsrSignature,
    #[error("its signature algorithm is not supported: create it again with `openssl req -new -sha256 -key KEY`")]
    UnsupportedCsrSignature,
    #[error("{0}; correct the CSR, or set `sans` or `subject`")]
    CsrNames(#[from] CsrNameError),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CsrNameError {
    #[error("its subject: {0}")]
    Subject(DistinguishedNameError),
    #[error("its alternative names are malformed")]
    MalformedSans,
    /// `position` starts at 1.
    #[error("its alternative name {position}: {cause}")]
    San { position: usize, cause: GeneralNameError },
}

#[derive(Debug, Clone, Copy, Default)]
pub struct PemKeyParser;

impl KeyParser for PemKeyParser {
    type Error = KeyParseError;

    fn parse_public_key(&self, text: &str, verification: Verification) -> Result<PublicKey, KeyParseError> {
        let block = decode_single_block(text)?.ok_or(KeyParseError::NotPublicKey)?;
        match block.label.as_str() {
            "PUBLIC KEY" => match SubjectPublicKeyInfo::from_der(&block.der) {
                Ok(([], spki)) => Ok(public_key::from_spki(&spki, verification)?),
                _ => Err(KeyParseError::NotPublicKey),
            },
            "RSA PUBLIC KEY" => Ok(public_key::from_pkcs1(&block.der, verification)?),
            "CERTIFICATE" => Err(KeyParseError::UnexpectedCertificate),
            label if CSR_LABELS.contains(&label) => Err(KeyParseError::UnexpectedCsr),
            _ => Err(KeyParseError::NotPublicKey),
        }
    }

    fn parse_csr(&self, text: &str, verification: Verification) -> Result<Csr<KeyParseError>, KeyParseError> {
        let block = decode_single_block(text)?
            .filter(|block| CSR_LABELS.contains(&block.label.as_str()))
            .ok_or(KeyParseError::NotCsr)?;
        let Ok(([], csr)) = X509CertificationRequest::from_der(&block.der) else {
            return Err(KeyParseError::MalformedCsr);
        };
        let key = public_key::from_spki(&csr.certification_request_info.subject_pki, verification)?;
        if verification == Verification::Required {
            verify_csr_signature(&csr, &key)?;
        }
        Ok(Csr { key, names: parse_csr_names(&csr).map_err(Into::into) })
    }
}

fn decode_single_block(text: &str) -> Result<Option<Block>, KeyParseError> {
    let mut blocks = pem::decode(text)?;
    if blocks.iter().any(Block::is_private_key) {
        return Err(KeyParseError::ContainsPrivateKey);
    }
    if blocks.len() > 1 {
        return Err(KeyParseError::MultipleBlocks);
    }
    Ok(blocks.pop())
}

fn verify_csr_signature(csr: &X509CertificationRequest, key: &PublicKey) -> Result<(), KeyParseError> {
    let message = csr.certification_request_info.raw;
    match signature::verify(key, &csr.signature_algorithm, message, &csr.signature_value.data) {
        SignatureStatus::Valid => Ok(()),
        SignatureStatus::Invalid => Err(KeyParseError::InvalidCsrSignature),
        SignatureStatus::Unsupported => Err(KeyParseError::UnsupportedCsrSignature),
    }
}

/// Returns the subject and the SANs. All other requested extensions and attributes are ignored.
fn parse_csr_names(csr: &X509CertificationRequest) -> Result<CsrNames, CsrNameError> {
    let info = &csr.certification_request_info;
    let subject = name::parse_subject(&info.subject).map_err(CsrNameError::Subject)?;
    let extensions = info.iter_attributes().flat_map(|attribute| match attribute.parsed_attribute() {
        ParsedCriAttribute::ExtensionRequest(request) => request.extensions.as_slice(),
        _ => &[],
    });
    let mut sans = BTreeSet::new();
    for extension in extensions.filter(|extension| oid::to_arcs(&extension.oid) == oid::SUBJECT_ALT_NAME) {
        let ParsedExtension::SubjectAlternativeName(names) = extension.parsed_extension() else {
            return Err(CsrNameError::MalformedSans);
        };
        for (general_name, position) in names.general_names.iter().zip(1..) {
            sans.insert(name::parse_san(general_name).map_err(|cause| CsrNameError::San { position, cause })?);
        }
    }
    Ok(CsrNames { subject, sans })
}
