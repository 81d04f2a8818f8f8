//! Validation and canonical encoding of public keys.

use aws_lc_rs::{
    digest::{SHA1_FOR_LEGACY_USE_ONLY, digest},
    encoding::AsDer,
    signature::{ED25519_PUBLIC_KEY_LEN, ParsedPublicKey},
};
use pkcs8::SubjectPublicKeyInfoRef;
use rcgen::{PublicKeyData, SignatureAlgorithm};
use x509_parser::{num_bigint::BigUint, x509::SubjectPublicKeyInfo};

use crate::{
    pki::{self, OrInternal, SpkiError, algorithm::Algorithm, der, oid},
    spec::{
        KeyType,
        x509::{PublicKey, Verification},
    },
};

/// The first byte of an uncompressed point. A compressed point starts with 2 or 3 (SEC 1 section 2.3.3).
const UNCOMPRESSED_POINT: u8 = 4;

/// A key type and the content of the `subjectPublicKey` BIT STRING.
pub(super) struct RawPublicKey<'a> {
    pub key_type: KeyType,
    pub key_bytes: &'a [u8],
}

impl<'a> RawPublicKey<'a> {
    pub fn from_public_key(key: &'a PublicKey) -> pki::Result<Self> {
        let spki = SubjectPublicKeyInfoRef::try_from(key.spki()).or_internal("parse a public key")?;
        Ok(Self { key_type: key.key_type(), key_bytes: spki.subject_public_key.raw_bytes() })
    }

    /// Method 1 of RFC 5280 section 4.2.1.2, which OpenSSL also uses. rcgen's default is a different hash.
    pub fn compute_key_id(&self) -> Vec<u8> {
        digest(&SHA1_FOR_LEGACY_USE_ONLY, self.key_bytes).as_ref().to_vec()
    }

    fn canonicalize(&self, verification: Verification) -> Result<PublicKey, SpkiError> {
        let algorithm = Algorithm::from_key_type(self.key_type);
        let validate =
            || ParsedPublicKey::new(algorithm.verifier.algorithm, self.key_bytes).map_err(|_| SpkiError::Malformed);
        if algorithm.curve.is_some() && self.key_bytes.first() != Some(&UNCOMPRESSED_POINT) {
            let decompressed = validate()?.as_der().map_err(|_| SpkiError::Malformed)?;
            return Ok(PublicKey::new(decompressed.as_ref().to_vec(), self.key_type));
        }
        if verification == Verification::Required {
            validate()?;
        }
        Ok(PublicKey::new(self.subject_public_key_info(), self.key_type))
    }
}

impl PublicKeyData for RawPublicKey<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.key_bytes
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        Algorithm::from_key_type(self.key_type).rcgen
    }
}

/// Validates `spki` and returns the key in its canonical encoding.
pub(super) fn from_spki(spki: &SubjectPublicKeyInfo, verification: Verification) -> Result<PublicKey, SpkiError> {
    let key_bytes = spki.subject_public_key.data.as_ref();
    let key_type = match oid::to_arcs(&spki.algorithm.algorithm).as_slice() {
        oid::RSA => return from_pkcs1(key_bytes, verification),
        // Without these guards, aws-lc would accept a nested SubjectPublicKeyInfo as `key_bytes`.
        oid::ED25519 if key_bytes.len() == ED25519_PUBLIC_KEY_LEN => KeyType::Ed25519,
        oid::EC_PUBLIC_KEY if matches!(key_bytes.first(), Some(2..=UNCOMPRESSED_POINT)) => {
            find_named_curve(spki).ok_or(SpkiError::UnsupportedCurve)?.key_type
        }
        oid::ED25519 | oid::EC_PUBLIC_KEY => return Err(SpkiError::Malformed),
        other => return Err(SpkiError::UnsupportedAlgorithm { name: oid::describe_unsupported_key(other) }),
    };
    RawPublicKey { key_type, key_bytes }.canonicalize(verification)
}

/// Like [`from_spki`], for a PKCS#1 `RSAPublicKey`.
pub(super) fn from_pkcs1(pkcs1: &[u8], verification: Verification) -> Result<PublicKey, SpkiError> {
    let [modulus, _exponent] = der::parse_integers(pkcs1).map_err(|_| SpkiError::Malformed)?;
    KeyType::check_rsa_bits(BigUint::from_bytes_be(&modulus).bits() as usize).map_err(SpkiError::RsaKeySize)?;
    RawPublicKey { key_type: KeyType::Rsa, key_bytes: pkcs1 }.canonicalize(verification)
}

fn find_named_curve(spki: &SubjectPublicKeyInfo) -> Option<&'static Algorithm> {
    let curve_oid = oid::to_arcs(&spki.algorithm.parameters.as_ref()?.as_oid().ok()?);
    Algorithm::iter_ecdsa().find(|algorithm| algorithm.curve.as_ref().is_some_and(|curve| curve.oid == curve_oid))
}
