//! Authenticates a JWT (RFC 7519) against the provisioners, and caches the result.

use std::{cmp::Reverse, sync::Arc};

use jsonwebtoken::Header;
use moka::sync::Cache;
use serde_json::{Map, Value};

use super::caller::Caller;
use super::error::{AuthenticationError, JwtError, ProvisionerMismatch};
use super::jwt::{JwksCache, JwtSpec, JwtValidity, KeySet, Provider, decode_header};
use super::provisioner::ProvisionerSpec;
use crate::policy::Claims;
use crate::spec::{Digest, Instant, Name};

const MAX_JWT_LENGTH: usize = 16 * 1024;
/// The maximum total length of the JWTs whose verification result is cached.
const CACHE_CAPACITY_BYTES: u64 = 4 * 1024 * 1024;

/// A snapshot of all provisioners. It is rebuilt after any change, which discards the cached results.
pub struct JwtAuthenticator {
    /// In evaluation order: by descending number of required claims, then by name.
    provisioners: Vec<JwtProvisioner>,
    verified_jwts: Cache<Digest, Arc<VerifiedJwt>>,
}

struct JwtProvisioner {
    name: Name,
    spec: JwtSpec,
    key_source: KeySource,
}

enum KeySource {
    Inline(KeySet),
    Discovery(Arc<Provider>),
}

struct VerifiedJwt {
    caller: Arc<Caller>,
    validity: JwtValidity,
    keys: VerificationKeys,
    jwt_length: u32,
}

/// The keys that verified a JWT. A cached result is valid only while they are current.
enum VerificationKeys {
    /// Part of the provisioner spec, so they cannot change during the lifetime of the cache.
    Inline,
    Discovered {
        provider: Arc<Provider>,
        key_set: Arc<KeySet>,
    },
}

impl JwtAuthenticator {
    pub fn new(provisioners: impl IntoIterator<Item = (Name, ProvisionerSpec)>, jwks_cache: &JwksCache) -> Self {
        let mut specs: Vec<_> =
            provisioners.into_iter().map(|(name, ProvisionerSpec::Jwt(spec))| (name, spec)).collect();
        specs.sort_by_key(|(name, spec)| (Reverse(spec.required_claim_count()), name.clone()));
        jwks_cache.retain_providers(&specs.iter().map(|(_, spec)| spec.to_discovery_config()).collect());
        let provisioners = specs.into_iter().map(|(name, spec)| {
            if spec.is_suspended() {
                tracing::warn!(name = name.as_str(), "a provisioner is suspended: see its `status.warnings`");
            }
            let key_source = match &spec.jwks {
                Some(jwks) => KeySource::Inline(jwks.into()),
                None => KeySource::Discovery(jwks_cache.get_or_create_provider(spec.to_discovery_config())),
            };
            JwtProvisioner { name, spec, key_source }
        });
        let cache_builder = Cache::builder().weigher(|_, verified: &Arc<VerifiedJwt>| verified.jwt_length);
        Self {
            provisioners: provisioners.collect(),
            verified_jwts: cache_builder.max_capacity(CACHE_CAPACITY_BYTES).build(),
        }
    }

    pub async fn authenticate(&self, jwt: &str, now: Instant) -> Result<Arc<Caller>, AuthenticationError> {
        if jwt.len() > MAX_JWT_LENGTH {
            return Err(JwtError::TooLong { max_length: MAX_JWT_LENGTH }.into());
        }
        let digest = Digest::of(jwt.as_bytes());
        if let Some(cached) = self.verified_jwts.get(&digest) {
            cached.validity.check_time(now)?;
            if cached.keys.are_current(now) {
                return Ok(cached.caller.clone());
            }
        }
        // Boxed so that the future of every request does not grow by the size of this one.
        let verified = Arc::new(Box::pin(self.verify_jwt(jwt, now)).await?);
        self.verified_jwts.insert(digest, verified.clone());
        Ok(verified.caller.clone())
    }

    /// The unverified claims only select a provisioner. They are trusted after its keys verify the signature.
    async fn verify_jwt(&self, jwt: &str, now: Instant) -> Result<VerifiedJwt, AuthenticationError> {
        let header = decode_header(jwt)?;
        let payload: Map<String, Value> =
            jsonwebtoken::dangerous::insecure_decode_claims(jwt).map_err(|_| JwtError::InvalidPayload)?;
        let validity = JwtValidity::from_payload(&payload)?;
        validity.check_time(now)?;
        let claims = Claims::from_jwt_payload(&payload);
        let mut closest_mismatch = ProvisionerMismatch::Issuer;
        for JwtProvisioner { name, spec, key_source } in &self.provisioners {
            if let Err(mismatch) = spec.check_claims(&claims) {
                closest_mismatch = closest_mismatch.max(mismatch);
            } else if let Some(keys) = key_source.find_verification_keys(jwt, &header, now).await? {
                let caller = Arc::new(Caller::from_provisioner(name, &spec.grant, claims));
                return Ok(VerifiedJwt { caller, validity, keys, jwt_length: jwt.len() as u32 });
            } else {
                closest_mismatch = ProvisionerMismatch::Signature;
            }
        }
        Err(JwtError::from(closest_mismatch).into())
    }
}

impl KeySource {
    /// Returns the keys that verify the signature of `jwt`, or `None` if no key does.
    async fn find_verification_keys(
        &self,
        jwt: &str,
        header: &Header,
        now: Instant,
    ) -> Result<Option<VerificationKeys>, AuthenticationError> {
        match self {
            Self::Inline(key_set) => Ok(key_set.verifies_signature(jwt, header).then_some(VerificationKeys::Inline)),
            Self::Discovery(provider) => {
                let key_set = provider.find_verifying_key_set(jwt, header, now).await?;
                Ok(key_set.map(|key_set| VerificationKeys::Discovered { provider: provider.clone(), key_set }))
            }
        }
    }
}

impl VerificationKeys {
    fn are_current(&self, now: Instant) -> bool {
        match self {
            Self::Inline => true,
            Self::Discovered { provider, key_set } => provider.is_current_key_set(key_set, now),
        }
    }
}
