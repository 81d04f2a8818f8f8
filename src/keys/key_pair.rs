//! Key pairs in aws-lc's representation.

use aws_lc_rs::{
    encoding::{AsBigEndian, AsDer, EcPrivateKeyBin, Pkcs8V1Der},
    error::{KeyRejected, Unspecified},
    rand::SystemRandom,
    rsa::KeySize,
    signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair as _, RsaEncoding, RsaKeyPair},
};
use pkcs8::PrivateKeyInfoRef;
use zeroize::Zeroizing;

use super::error::PrivateKeyError;
use crate::{
    pki::{SignatureScheme, algorithm::Algorithm, oid},
    spec::{KeyAlgorithm, KeyType, x509::PublicKey},
};

pub(super) enum KeyPair {
    Ecdsa { algorithm: &'static Algorithm, pair: EcdsaKeyPair },
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

impl KeyPair {
    pub fn generate(key_algorithm: KeyAlgorithm) -> Result<Self, Unspecified> {
        match key_algorithm {
            KeyAlgorithm::EcdsaP256 | KeyAlgorithm::EcdsaP384 | KeyAlgorithm::EcdsaP521 => {
                let algorithm = Algorithm::from_key_type(key_algorithm.key_type());
                let curve = algorithm.curve.as_ref().ok_or(Unspecified)?;
                Ok(Self::Ecdsa { algorithm, pair: EcdsaKeyPair::generate(curve.signing)? })
            }
            KeyAlgorithm::Ed25519 => Ed25519KeyPair::generate().map(Self::Ed25519),
            KeyAlgorithm::Rsa2048 => RsaKeyPair::generate(KeySize::Rsa2048).map(Self::Rsa),
            KeyAlgorithm::Rsa3072 => RsaKeyPair::generate(KeySize::Rsa3072).map(Self::Rsa),
            KeyAlgorithm::Rsa4096 => RsaKeyPair::generate(KeySize::Rsa4096).map(Self::Rsa),
        }
    }

    pub fn from_pkcs8(der: &[u8]) -> Result<Self, PrivateKeyError> {
        let info = PrivateKeyInfoRef::try_from(der).map_err(|_| PrivateKeyError::Malformed)?;
        let arcs = info.algorithm.oid.arcs().map(u64::from).collect::<Vec<_>>();
        match arcs.as_slice() {
            oid::EC_PUBLIC_KEY => Self::from_ec_der(der),
            oid::ED25519 => Ok(Self::Ed25519(Ed25519KeyPair::from_pkcs8(der)?)),
            oid::RSA => Ok(Self::Rsa(RsaKeyPair::from_pkcs8(der)?)),
            other => Err(PrivateKeyError::UnsupportedAlgorithm { name: oid::describe_unsupported_key(other) }),
        }
    }

    pub fn from_pkcs1(der: &[u8]) -> Result<Self, PrivateKeyError> {
        Ok(Self::Rsa(RsaKeyPair::from_der(der)?))
    }

    /// Accepts SEC1 or PKCS#8.
    pub fn from_ec_der(der: &[u8]) -> Result<Self, PrivateKeyError> {
        let (algorithm, pair) = Algorithm::iter_ecdsa()
            .find_map(|algorithm| {
                Some((algorithm, EcdsaKeyPair::from_private_key_der(algorithm.curve.as_ref()?.signing, der).ok()?))
            })
            .ok_or(PrivateKeyError::UnsupportedCurve)?;
        // aws-lc preserves a compressed or missing public point when it encodes the key, so rebuild the key.
        let scalar: EcPrivateKeyBin = pair.private_key().as_be_bytes().map_err(|_| PrivateKeyError::Malformed)?;
        Self::from_ec_components(algorithm, scalar.as_ref(), pair.public_key().as_ref())
    }

    pub fn from_ec_components(
        algorithm: &'static Algorithm,
        scalar: &[u8],
        point: &[u8],
    ) -> Result<Self, PrivateKeyError> {
        let curve = algorithm.curve.as_ref().ok_or(PrivateKeyError::UnsupportedCurve)?;
        Ok(Self::Ecdsa {
            algorithm,
            pair: EcdsaKeyPair::from_private_key_and_public_key(curve.signing, scalar, point)?,
        })
    }

    /// Always encodes version 1, because OpenSSL 3.0 cannot read an Ed25519 key of version 2.
    pub fn to_pkcs8(&self) -> Result<Zeroizing<Vec<u8>>, Unspecified> {
        Ok(Zeroizing::new(match self {
            Self::Ecdsa { pair, .. } => pair.to_pkcs8v1()?.as_ref().to_vec(),
            Self::Ed25519(pair) => pair.to_pkcs8v1()?.as_ref().to_vec(),
            Self::Rsa(pair) => AsDer::<Pkcs8V1Der>::as_der(pair)?.as_ref().to_vec(),
        }))
    }

    pub fn to_public_key(&self) -> Result<PublicKey, Unspecified> {
        let (key_type, spki) = match self {
            Self::Ecdsa { algorithm, pair } => (algorithm.key_type, pair.public_key().as_der()?),
            Self::Ed25519(pair) => (KeyType::Ed25519, pair.public_key().as_der()?),
            Self::Rsa(pair) => (KeyType::Rsa, pair.public_key().as_der()?),
        };
        Ok(PublicKey::new(spki.as_ref().to_vec(), key_type))
    }

    pub fn sign(&self, scheme: SignatureScheme, message: &[u8]) -> Result<Vec<u8>, Unspecified> {
        match (self, scheme) {
            (Self::Ecdsa { algorithm, pair }, _) if scheme == algorithm.x509_scheme => {
                Ok(pair.sign(&SystemRandom::new(), message)?.as_ref().to_vec())
            }
            (Self::Ed25519(pair), SignatureScheme::Ed25519) => Ok(pair.try_sign(message)?.as_ref().to_vec()),
            (Self::Rsa(pair), SignatureScheme::RsaSha256) => sign_rsa(pair, &signature::RSA_PKCS1_SHA256, message),
            (Self::Rsa(pair), SignatureScheme::RsaSha512) => sign_rsa(pair, &signature::RSA_PKCS1_SHA512, message),
            _ => Err(Unspecified),
        }
    }
}

impl From<KeyRejected> for PrivateKeyError {
    fn from(rejected: KeyRejected) -> Self {
        match rejected.description_() {
            "TooSmall" | "TooLarge" => Self::RsaKeySize,
            _ => Self::Malformed,
        }
    }
}

fn sign_rsa(pair: &RsaKeyPair, padding: &'static dyn RsaEncoding, message: &[u8]) -> Result<Vec<u8>, Unspecified> {
    let mut signature = vec![0; pair.public_modulus_len()];
    pair.sign(padding, &SystemRandom::new(), message, &mut signature)?;
    Ok(signature)
}
