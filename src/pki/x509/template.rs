//! The content of leaf certificates, CA certificates (RFC 5280 section 4.1) and CSRs (RFC 2986).

use rcgen::{CertificateParams, DistinguishedName, KeyIdMethod, SerialNumber};

use super::{
    builder::{self, CaIdentity},
    extension::{self, RevocationUrls},
    name::encode_subject,
    public_key::RawPublicKey,
};
use crate::{
    pki::{Error, Result, Signer, der, pem},
    spec::{
        Instant,
        x509::{NameConstraints, Profile, PublicKey, Subject},
    },
};

/// RFC 5280 section 4.1.2.2. It includes the leading zero byte that a set high bit requires.
const MAX_SERIAL_LENGTH: usize = 20;

#[derive(Clone, Copy)]
pub struct LeafTemplate<'a> {
    pub profile: &'a Profile,
    pub public_key: &'a PublicKey,
    pub serial: &'a [u8],
    pub not_before: Instant,
    pub not_after: Instant,
}

#[derive(Clone, Copy)]
pub struct CaTemplate<'a> {
    pub subject: &'a Subject,
    pub public_key: &'a PublicKey,
    pub serial: &'a [u8],
    pub not_before: Instant,
    pub not_after: Instant,
    pub path_length: Option<u8>,
    pub name_constraints: &'a NameConstraints,
}

impl LeafTemplate<'_> {
    pub(super) fn sign(&self, issuer: &CaIdentity, urls: &RevocationUrls, signer: &dyn Signer) -> Result<Vec<u8>> {
        let public_key = RawPublicKey::from_public_key(self.public_key)?;
        let mut params = create_params(&public_key, self.serial, self.not_before, self.not_after)?;
        // rcgen marks the SAN extension critical if the subject that it sees is empty (RFC 5280 section 4.2.1.6).
        // Otherwise its default subject is the placeholder.
        if self.profile.subject.is_empty() {
            params.distinguished_name = DistinguishedName::new();
        }
        extension::add_leaf_extensions(&mut params, self.profile)?;
        extension::add_revocation_urls(&mut params, urls)?;
        builder::sign_certificate(&params, &encode_subject(&self.profile.subject), &public_key, issuer, signer)
    }
}

impl CaTemplate<'_> {
    pub(super) fn sign(&self, issuer: &CaIdentity, urls: &RevocationUrls, signer: &dyn Signer) -> Result<Vec<u8>> {
        let public_key = RawPublicKey::from_public_key(self.public_key)?;
        let mut params = create_params(&public_key, self.serial, self.not_before, self.not_after)?;
        extension::add_ca_extensions(&mut params, self.path_length);
        extension::add_name_constraints(&mut params, self.name_constraints);
        extension::add_revocation_urls(&mut params, urls)?;
        builder::sign_certificate(&params, &encode_subject(self.subject), &public_key, issuer, signer)
    }
}

/// Returns a self-signed CA certificate. Fails if `signer` is not the private key of `template.public_key`.
pub fn sign_root(template: &CaTemplate, signer: &dyn Signer) -> Result<Vec<u8>> {
    let public_key = RawPublicKey::from_public_key(template.public_key)?;
    let issuer = CaIdentity {
        subject: encode_subject(template.subject),
        key_id: public_key.compute_key_id(),
        key_bytes: public_key.key_bytes.to_vec(),
        public_key: template.public_key.clone(),
    };
    template.sign(&issuer, &RevocationUrls::default(), signer)
}

/// Returns a PEM CSR that requests a CA certificate for the key of `signer` from an external CA.
pub fn create_ca_csr(subject: &Subject, signer: &dyn Signer) -> Result<String> {
    let mut params = CertificateParams::default();
    extension::add_ca_extensions(&mut params, None);
    Ok(pem::encode("CERTIFICATE REQUEST", &builder::sign_csr(&params, &encode_subject(subject), signer)?))
}

/// Returns the parameters that all certificates share. rcgen validates neither the serial nor the validity period.
fn create_params(
    public_key: &RawPublicKey,
    serial: &[u8],
    not_before: Instant,
    not_after: Instant,
) -> Result<CertificateParams> {
    let serial = der::trim_leading_zeros(serial);
    if serial.first().is_none_or(|first_byte| serial.len() + usize::from(first_byte >> 7) > MAX_SERIAL_LENGTH) {
        return Err(Error::internal("sign a certificate", "the serial must be positive and at most 20 bytes long"));
    }
    if not_after < not_before {
        let cause = format_args!("not_after ({not_after}) is earlier than not_before ({not_before})");
        return Err(Error::internal("sign a certificate", cause));
    }
    let mut params = CertificateParams::default();
    params.serial_number = Some(SerialNumber::from_slice(serial));
    params.not_before = builder::to_date_time(not_before)?;
    params.not_after = builder::to_date_time(not_after)?;
    params.key_identifier_method = KeyIdMethod::PreSpecified(public_key.compute_key_id());
    params.use_authority_key_identifier_extension = true;
    Ok(params)
}
