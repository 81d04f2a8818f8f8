//! Encoding with rcgen and signing through [`Signer`].
//!
//! rcgen stores a distinguished name as a map from attribute type to value. It therefore drops repeated attributes
//! (`DC=com,DC=corp`) and cannot represent multi-valued RDNs. Each structure is built in three steps: rcgen encodes it
//! with placeholder names and an empty signature, the names are replaced with their exact DER, and it is signed once.

use rcgen::{
    CertificateParams, CertificateRevocationListParams, DistinguishedName, Issuer, KeyIdMethod, PublicKeyData,
    SignatureAlgorithm, SigningKey,
};
use time::OffsetDateTime;

use super::{public_key::RawPublicKey, signature};
use crate::{
    pki::{Error, OrInternal, Result, Signer, der, signer::key_mismatch_error},
    spec::{Instant, x509::PublicKey},
};

// Field indexes in TBSCertificate and TBSCertList (RFC 5280 sections 4.1 and 5.1) and in CertificationRequestInfo
// (RFC 2986 section 4.1).
const CERTIFICATE_ISSUER_INDEX: usize = 3;
const CERTIFICATE_SUBJECT_INDEX: usize = 5;
const CRL_ISSUER_INDEX: usize = 2;
const CSR_SUBJECT_INDEX: usize = 1;

/// The values that identify a CA in what it signs.
pub(super) struct CaIdentity {
    /// Copied byte for byte from the CA's certificate, because verifiers may compare the encoded names.
    pub subject: Vec<u8>,
    pub key_id: Vec<u8>,
    pub public_key: PublicKey,
    /// The content of `subjectPublicKey` as the certificate encodes it, which OCSP clients hash.
    pub key_bytes: Vec<u8>,
}

impl CaIdentity {
    pub fn check_signer(&self, signer: &dyn Signer) -> Result<()> {
        if *signer.public_key() == self.public_key { Ok(()) } else { Err(key_mismatch_error()) }
    }

    fn to_rcgen(&self) -> Issuer<'static, DeferredSigningKey<'_>> {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params.key_identifier_method = KeyIdMethod::PreSpecified(self.key_id.clone());
        let key = RawPublicKey { key_type: self.public_key.key_type(), key_bytes: &self.key_bytes };
        Issuer::new(params, DeferredSigningKey(key))
    }
}

pub(super) fn sign_certificate(
    params: &CertificateParams,
    subject: &[u8],
    public_key: &RawPublicKey,
    issuer: &CaIdentity,
    signer: &dyn Signer,
) -> Result<Vec<u8>> {
    issuer.check_signer(signer)?;
    let unsigned = params.signed_by(public_key, &issuer.to_rcgen()).or_internal("encode a certificate")?;
    let names = [
        Replacement { index: CERTIFICATE_ISSUER_INDEX, der: &issuer.subject },
        Replacement { index: CERTIFICATE_SUBJECT_INDEX, der: subject },
    ];
    signature::sign(&extract_tbs(unsigned.der(), &names)?, signer)
}

pub(super) fn sign_csr(params: &CertificateParams, subject: &[u8], signer: &dyn Signer) -> Result<Vec<u8>> {
    let key = DeferredSigningKey(RawPublicKey::from_public_key(signer.public_key())?);
    let unsigned = params.serialize_request(&key).or_internal("encode a CSR")?;
    signature::sign(&extract_tbs(unsigned.der(), &[Replacement { index: CSR_SUBJECT_INDEX, der: subject }])?, signer)
}

pub(super) fn sign_crl(
    params: CertificateRevocationListParams,
    issuer: &CaIdentity,
    signer: &dyn Signer,
) -> Result<Vec<u8>> {
    issuer.check_signer(signer)?;
    // A CRL can be many megabytes, so free each intermediate form as soon as it is converted.
    let unsigned = params.signed_by(&issuer.to_rcgen()).or_internal("encode a CRL")?;
    drop(params);
    let tbs = extract_tbs(unsigned.der(), &[Replacement { index: CRL_ISSUER_INDEX, der: &issuer.subject }])?;
    drop(unsigned);
    signature::sign(&tbs, signer)
}

/// rcgen panics on a year outside 0 to 9999, which an [`Instant`] cannot represent.
pub(super) fn to_date_time(instant: Instant) -> Result<OffsetDateTime> {
    OffsetDateTime::from_unix_timestamp(instant.unix()).or_internal("convert a timestamp")
}

struct Replacement<'a> {
    index: usize,
    der: &'a [u8],
}

/// Returns the to-be-signed part of the structure `unsigned`, with the fields in `replacements` replaced.
fn extract_tbs(unsigned: &[u8], replacements: &[Replacement]) -> Result<Vec<u8>> {
    const OPERATION: &str = "replace a name in rcgen's output";
    let missing_field = || Error::internal(OPERATION, "a field is missing");
    let tbs = *der::split_sequence(unsigned).or_internal(OPERATION)?.first().ok_or_else(missing_field)?;
    let mut fields = der::split_sequence(tbs).or_internal(OPERATION)?;
    for replacement in replacements {
        *fields.get_mut(replacement.index).ok_or_else(missing_field)? = replacement.der;
    }
    Ok(der::encode_sequence(|writer| fields.iter().for_each(|field| writer.next().write_der(field))))
}

/// An rcgen signing key that returns an empty signature, because the bytes to sign are not final yet.
struct DeferredSigningKey<'a>(RawPublicKey<'a>);

impl PublicKeyData for DeferredSigningKey<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0.der_bytes()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.0.algorithm()
    }
}

impl SigningKey for DeferredSigningKey<'_> {
    fn sign(&self, _message: &[u8]) -> std::result::Result<Vec<u8>, rcgen::Error> {
        Ok(Vec::new())
    }
}
