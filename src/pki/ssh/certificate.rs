//! OpenSSH certificates (PROTOCOL.certkeys in the OpenSSH sources), built with ssh-key.

use std::cell::OnceCell;

use base64::prelude::{BASE64_STANDARD, Engine};
use ssh_key::{
    Signature,
    certificate::{self, Builder},
    public::KeyData,
};

use super::{
    public_key::to_key_data,
    wire::{WireWriter, read_algorithm_name, to_timestamp},
};
use crate::{
    pki::{Error, OrInternal, Result, Signer, algorithm::Algorithm, der, random, signer::key_mismatch_error},
    spec::{
        ValidityPeriod,
        ssh::{CertType, Profile, PublicKey},
    },
};

/// The length that ssh-keygen uses. ssh-key's default is 16.
const NONCE_LENGTH: usize = 32;
const VALID_ALWAYS: u64 = 0;
const VALID_FOREVER: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub struct CertificateTemplate<'a> {
    pub profile: &'a Profile,
    pub public_key: &'a PublicKey,
    pub serial: u64,
    pub validity: ValidityPeriod,
}

/// Returns the certificate in wire format. Fails if `signer` is not the private key of `ca_public_key`.
pub fn sign_certificate(
    template: &CertificateTemplate,
    ca_public_key: &PublicKey,
    signer: &dyn Signer,
) -> Result<Vec<u8>> {
    if to_key_data(signer.public_key())? != *ca_public_key.data() {
        return Err(key_mismatch_error());
    }
    let adapter = SignerAdapter { signer, public_key: ca_public_key, error: OnceCell::new() };
    let blob = create_builder(template).and_then(|builder| builder.sign(&adapter)?.to_bytes());
    adapter.error.into_inner().map_or_else(|| blob.or_internal("build an SSH certificate"), Err)
}

/// Returns the content of a `-cert.pub` file, without a comment or a line break.
pub fn format_certificate(blob: &[u8]) -> String {
    let mut line = [read_algorithm_name(blob).unwrap_or_default(), " "].concat();
    BASE64_STANDARD.encode_string(blob, &mut line);
    line
}

/// Returns the subject public key of a certificate in wire format.
pub fn parse_certified_key(blob: &[u8]) -> Result<PublicKey> {
    let certificate = ssh_key::Certificate::from_bytes(blob).or_internal("parse a stored certificate")?;
    PublicKey::new(certificate.public_key().clone()).or_internal("parse the key of a stored certificate")
}

fn create_builder(template: &CertificateTemplate) -> ssh_key::Result<Builder> {
    let CertificateTemplate { profile, public_key, serial, validity } = *template;
    let mut builder = Builder::new(
        random::generate_bytes::<NONCE_LENGTH>(),
        public_key.data().clone(),
        validity.not_before.map_or(VALID_ALWAYS, to_timestamp),
        validity.not_after.map_or(VALID_FOREVER, to_timestamp),
    )?;
    builder.serial(serial)?.key_id(&profile.key_id)?.cert_type(match profile.cert_type {
        CertType::User => certificate::CertType::User,
        CertType::Host => certificate::CertType::Host,
    })?;
    // The builder requires an explicit call for an empty list.
    if profile.principals.is_empty() {
        builder.all_principals_valid()?;
    }
    for principal in &profile.principals {
        builder.valid_principal(principal)?;
    }
    for (name, value) in &profile.options.critical_options {
        builder.critical_option(name, value)?;
    }
    for (name, value) in &profile.options.extensions {
        builder.extension(name, value)?;
    }
    Ok(builder)
}

/// Presents a [`Signer`] as an [`ssh_key::SigningKey`].
struct SignerAdapter<'a> {
    signer: &'a dyn Signer,
    public_key: &'a PublicKey,
    /// The signer's error, which ssh-key would discard.
    error: OnceCell<Error>,
}

impl SignerAdapter<'_> {
    fn create_signature(&self, message: &[u8]) -> Result<Signature> {
        let algorithm = Algorithm::from_key_type(self.signer.key_type());
        let mut signature = self.signer.sign(algorithm.ssh_scheme, message)?;
        if algorithm.curve.is_some() {
            // SSH encodes an ECDSA signature as two `mpint` values (RFC 5656 section 3.1.2).
            let [r, s] = der::parse_integers(&signature).or_internal("parse an ECDSA signature")?;
            let mut writer = WireWriter::default();
            writer.write_string(&r).write_string(&s);
            signature = writer.into_bytes();
        }
        Signature::new(algorithm.ssh.clone(), signature).or_internal("encode an SSH signature")
    }
}

impl signature::Signer<Signature> for SignerAdapter<'_> {
    fn try_sign(&self, message: &[u8]) -> signature::Result<Signature> {
        self.create_signature(message).map_err(|error| {
            self.error.get_or_init(|| error);
            signature::Error::new()
        })
    }
}

impl ssh_key::SigningKey for SignerAdapter<'_> {
    fn public_key(&self) -> KeyData {
        self.public_key.data().clone()
    }
}
