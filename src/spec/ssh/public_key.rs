//! An OpenSSH public key, without its comment.

use std::{fmt, str::FromStr};

use aws_lc_rs::signature::{self, ParsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use ssh_key::EcdsaCurve;
use ssh_key::public::KeyData;

use crate::spec::{Digest, KeyAlgorithm, KeyId, KeyType, RsaSizeError, serde_as_text};

pub const DEFAULT_KEY_ALGORITHM: KeyAlgorithm = KeyAlgorithm::Ed25519;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    data: KeyData,
    blob: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PublicKeyError {
    #[error("is not in OpenSSH format: convert it with `ssh-keygen -i -f FILE` (add `-m PKCS8` for PEM)")]
    WrongFormat,
    #[error("is a certificate: send the key's .pub file instead")]
    Certificate,
    #[error("has several lines: send one key, on one line")]
    MultipleLines,
    #[error("is not an OpenSSH public key, as in `ssh-ed25519 AAAA…`")]
    Malformed,
    #[error("is not an Ed25519, ECDSA, RSA or security key: generate one with ssh-keygen")]
    UnsupportedType,
    #[error(transparent)]
    RsaSize(#[from] RsaSizeError),
    #[error("is malformed: its point is not on its curve")]
    InvalidPoint,
    #[error(transparent)]
    Encoding(#[from] ssh_key::Error),
}

impl PublicKey {
    /// Accepts the key types and sizes that current OpenSSH accepts.
    pub fn new(data: KeyData) -> Result<Self, PublicKeyError> {
        match &data {
            KeyData::Ed25519(_) | KeyData::SkEd25519(_) => {}
            KeyData::Rsa(key) => KeyType::check_rsa_bits(key.key_size() as usize)?,
            KeyData::Ecdsa(key) => check_point(key.curve(), key.as_sec1_bytes())?,
            KeyData::SkEcdsaSha2NistP256(key) => check_point(EcdsaCurve::NistP256, key.ec_point().as_bytes())?,
            _ => return Err(PublicKeyError::UnsupportedType),
        }
        let blob = ssh_key::PublicKey::new(data.clone(), "").to_bytes()?;
        Ok(Self { data, blob })
    }

    pub fn data(&self) -> &KeyData {
        &self.data
    }

    /// The wire encoding (RFC 4253 section 6.6).
    pub fn blob(&self) -> &[u8] {
        &self.blob
    }

    pub fn id(&self) -> KeyId {
        KeyId(Digest::of(&self.blob))
    }
}

fn check_point(curve: EcdsaCurve, point: &[u8]) -> Result<(), PublicKeyError> {
    let algorithm = match curve {
        EcdsaCurve::NistP256 => &signature::ECDSA_P256_SHA256_ASN1,
        EcdsaCurve::NistP384 => &signature::ECDSA_P384_SHA384_ASN1,
        EcdsaCurve::NistP521 => &signature::ECDSA_P521_SHA512_ASN1,
    };
    // OpenSSH accepts only uncompressed points, whose first byte is 4.
    let is_valid = point.first() == Some(&4) && ParsedPublicKey::new(algorithm, point).is_ok();
    if is_valid { Ok(()) } else { Err(PublicKeyError::InvalidPoint) }
}

impl FromStr for PublicKey {
    type Err = PublicKeyError;

    fn from_str(text: &str) -> Result<Self, PublicKeyError> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut tokens = lines.next().unwrap_or_default().split_whitespace();
        let (algorithm, base64) = (tokens.next().unwrap_or_default(), tokens.next().unwrap_or_default());
        if algorithm.starts_with("----") {
            return Err(PublicKeyError::WrongFormat);
        }
        if algorithm.contains("-cert-") {
            return Err(PublicKeyError::Certificate);
        }
        if lines.next().is_some() {
            return Err(PublicKeyError::MultipleLines);
        }
        let key = BASE64_STANDARD.decode(base64).ok().and_then(|blob| ssh_key::PublicKey::from_bytes(&blob).ok());
        let key = key.filter(|key| key.algorithm().as_str() == algorithm);
        Self::new(key.ok_or(PublicKeyError::Malformed)?.into())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.data.algorithm().as_str(), BASE64_STANDARD.encode(&self.blob))
    }
}

serde_as_text!(PublicKey);
