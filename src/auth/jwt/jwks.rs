//! JWK sets (RFC 7517), and signature verification with their keys.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::jwk::{AlgorithmParameters, CommonParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind, Header, Validation};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

use crate::auth::error::JwtError;
use crate::spec::{KeyType, RsaSizeError, json};

const MAX_KEY_COUNT: usize = 128;
/// The JWK members that contain private or symmetric key material (RFC 7518 section 6).
const SECRET_MEMBERS: [&str; 4] = ["d", "p", "q", "k"];

/// A normalized JWK set: asymmetric signing keys, sorted, with only the members that affect verification.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Jwks {
    keys: Vec<Jwk>,
}

/// The keys of a JWK set, decoded for verification.
pub struct KeySet(Vec<DecodedKey>);

struct DecodedKey {
    key_id: Option<String>,
    /// Determined by the key, never by the JWT header (RFC 8725 section 3.1).
    algorithms: Vec<Algorithm>,
    decoding_key: DecodingKey,
}

#[derive(Debug, thiserror::Error)]
pub enum JwksError {
    #[error("is a string that does not contain a JSON object")]
    NotJsonObject,
    #[error("must be a JWK set, as in {{\"keys\": [{{…}}]}}")]
    MissingKeysArray,
    #[error("contains more than {MAX_KEY_COUNT} keys")]
    TooManyKeys,
    #[error("contains no signing key")]
    NoSigningKey,
    #[error("key {index} is private or symmetric, and would be stored unencrypted: provide public keys only")]
    SecretKey { index: usize },
    #[error("key {index} {cause}")]
    InvalidKey { index: usize, cause: JwkError },
}

#[derive(Debug, thiserror::Error)]
pub enum JwkError {
    #[error("is not a JWK")]
    Malformed,
    #[error("has a `use` or `key_ops` that excludes signature verification")]
    NotForVerification,
    #[error("is not a complete RSA, P-256, P-384 or Ed25519 public key")]
    UnsupportedKeyType,
    #[error("has an `alg` that is not a signature algorithm for its key type")]
    AlgorithmMismatch,
    #[error("is not valid base64url")]
    InvalidEncoding,
    #[error("has a coordinate of more than {max_length} bytes, which is too long for its curve")]
    CoordinateTooLong { max_length: usize },
    #[error(transparent)]
    RsaSize(#[from] RsaSizeError),
}

/// Decodes the header of `jwt`, and rejects symmetric algorithms.
pub fn decode_header(jwt: &str) -> Result<Header, JwtError> {
    let header = jsonwebtoken::decode_header(jwt).ok().filter(|header| header.alg.family() != AlgorithmFamily::Hmac);
    header.ok_or(JwtError::InvalidHeader)
}

impl Jwks {
    /// Parses the `jwks` field of a provisioner spec, which is an object or a string that contains one.
    pub fn parse_inline(value: &Value) -> Result<Self, JwksError> {
        if let Some(text) = value.as_str() {
            let object = json::parse(text.as_bytes()).ok().filter(Value::is_object);
            return Self::parse_inline(&object.ok_or(JwksError::NotJsonObject)?);
        }
        let keys = get_keys_array(value)?;
        if let Some(index) = keys.iter().position(|key| SECRET_MEMBERS.iter().any(|member| key.get(member).is_some())) {
            return Err(JwksError::SecretKey { index });
        }
        let signing_keys = (keys.iter().enumerate())
            .filter(|(_, key)| key.get("use").is_none_or(|key_use| key_use != "enc"))
            .map(|(index, key)| parse_jwk(key).map_err(|cause| JwksError::InvalidKey { index, cause }));
        let jwks = Self::from_keys(signing_keys.collect::<Result<_, _>>()?);
        if jwks.keys.is_empty() { Err(JwksError::NoSigningKey) } else { Ok(jwks) }
    }

    /// Parses the set that a provider publishes, and skips unsupported keys (RFC 7517 section 5).
    pub fn parse_discovered(value: &Value) -> Result<Self, JwksError> {
        Ok(Self::from_keys(get_keys_array(value)?.iter().filter_map(|key| parse_jwk(key).ok()).collect()))
    }

    fn from_keys(mut keys: Vec<Jwk>) -> Self {
        keys.sort_by_cached_key(|key| serde_json::to_string(key).unwrap_or_default());
        keys.dedup();
        Self { keys }
    }
}

fn get_keys_array(jwks: &Value) -> Result<&[Value], JwksError> {
    let keys = jwks.get("keys").and_then(Value::as_array).ok_or(JwksError::MissingKeysArray)?;
    if keys.len() > MAX_KEY_COUNT { Err(JwksError::TooManyKeys) } else { Ok(keys) }
}

fn parse_jwk(value: &Value) -> Result<Jwk, JwkError> {
    let jwk = Jwk::deserialize(value).map_err(|_| JwkError::Malformed)?;
    let CommonParameters { public_key_use, key_operations, key_algorithm, key_id, .. } = jwk.common;
    if public_key_use.is_some_and(|key_use| key_use != PublicKeyUse::Signature)
        || key_operations.is_some_and(|operations| !operations.contains(&KeyOperations::Verify))
    {
        return Err(JwkError::NotForVerification);
    }
    let jwk = Jwk { common: CommonParameters { key_algorithm, key_id, ..Default::default() }, ..jwk };
    DecodedKey::from_jwk(&jwk).map(|_| jwk)
}

impl DecodedKey {
    fn from_jwk(jwk: &Jwk) -> Result<Self, JwkError> {
        let mut algorithms = match &jwk.algorithm {
            AlgorithmParameters::RSA(_) => AlgorithmFamily::Rsa.algorithms().to_vec(),
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => vec![Algorithm::ES256],
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P384 => vec![Algorithm::ES384],
            AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => vec![Algorithm::EdDSA],
            _ => return Err(JwkError::UnsupportedKeyType),
        };
        algorithms.retain(|algorithm| jwk.common.key_algorithm.is_none_or(|declared| declared == (*algorithm).into()));
        if algorithms.is_empty() {
            return Err(JwkError::AlgorithmMismatch);
        }
        let decoding_key =
            DecodingKey::from_jwk(&canonicalize_jwk(jwk.clone())?).map_err(|_| JwkError::InvalidEncoding)?;
        if let DecodingKeyKind::RsaModulusExponent { n: modulus, .. } = decoding_key.kind() {
            KeyType::check_rsa_bits(modulus.len() * 8)?;
        }
        Ok(Self { key_id: jwk.common.key_id.clone(), algorithms, decoding_key })
    }
}

/// Rewrites the key material as RFC 7518 section 6 requires. Providers also publish integers with a sign byte,
/// coordinates without their leading zeros, and base64 with padding or in the standard alphabet.
fn canonicalize_jwk(mut jwk: Jwk) -> Result<Jwk, JwkError> {
    match &mut jwk.algorithm {
        AlgorithmParameters::RSA(key) => {
            for integer in [&mut key.n, &mut key.e] {
                *integer = BASE64_URL_SAFE_NO_PAD.encode(decode_integer(integer)?);
            }
        }
        AlgorithmParameters::EllipticCurve(key) => {
            let max_length: usize = if key.curve == EllipticCurve::P256 { 32 } else { 48 };
            for coordinate in [&mut key.x, &mut key.y] {
                let bytes = decode_integer(coordinate)?;
                let padding = max_length.checked_sub(bytes.len()).ok_or(JwkError::CoordinateTooLong { max_length })?;
                *coordinate = BASE64_URL_SAFE_NO_PAD.encode([vec![0; padding], bytes].concat());
            }
        }
        AlgorithmParameters::OctetKeyPair(key) => key.x = to_base64url(&key.x),
        _ => {}
    }
    Ok(jwk)
}

/// Returns a big-endian integer without leading zeros.
fn decode_integer(text: &str) -> Result<Vec<u8>, JwkError> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(to_base64url(text)).map_err(|_| JwkError::InvalidEncoding)?;
    Ok(bytes.into_iter().skip_while(|byte| *byte == 0).collect())
}

fn to_base64url(text: &str) -> String {
    text.replace(['=', '\r', '\n'], "").replace('+', "-").replace('/', "_")
}

impl From<&Jwks> for KeySet {
    fn from(jwks: &Jwks) -> Self {
        Self(jwks.keys.iter().filter_map(|jwk| DecodedKey::from_jwk(jwk).ok()).collect())
    }
}

impl KeySet {
    pub fn contains_key_id(&self, header: &Header) -> bool {
        header.kid.is_some() && self.0.iter().any(|key| key.key_id == header.kid)
    }

    /// Checks only the signature, because `jsonwebtoken` would check `exp` against the system clock instead of the
    /// service's injected clock.
    pub fn verifies_signature(&self, jwt: &str, header: &Header) -> bool {
        let mut validation = Validation::new(header.alg);
        validation.required_spec_claims.clear();
        (validation.validate_exp, validation.validate_aud) = (false, false);
        (self.0.iter())
            .filter(|key| header.kid.is_none() || key.key_id.is_none() || key.key_id == header.kid)
            .filter(|key| key.algorithms.contains(&header.alg))
            .any(|key| jsonwebtoken::decode::<IgnoredAny>(jwt, &key.decoding_key, &validation).is_ok())
    }
}
