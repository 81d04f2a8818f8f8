//! Verifies credentials against the tokens and provisioners of one access epoch.

use std::sync::Arc;

use super::cache::AuthCache;
use super::identity::{Identity, Proof};
use crate::auth::{AuthenticationError, JwksCache};
use crate::service::clock::Clock;
use crate::service::epoch_cache::{EpochCache, Versioned};
use crate::service::error::Result;
use crate::store::{Epoch, Store};

pub struct CredentialVerifier {
    pub store: Arc<Store>,
    clock: Clock,
    cache: EpochCache<AuthCache>,
    jwks_cache: JwksCache,
}

impl CredentialVerifier {
    pub fn new(store: &Arc<Store>, clock: &Clock) -> Self {
        Self {
            store: store.clone(),
            clock: clock.clone(),
            cache: EpochCache::default(),
            jwks_cache: JwksCache::default(),
        }
    }

    pub async fn get_cache(&self, epoch: Epoch) -> Result<Arc<AuthCache>> {
        let load = || async { Ok(Versioned { epoch, value: Arc::new(AuthCache::new(self.store.clone())) }) };
        self.cache.get_or_load(epoch, load).await
    }

    pub async fn verify(&self, cache: &AuthCache, proof: &Proof) -> Result<Identity> {
        let mut jwt_error = None;
        if let Some(jwt) = proof.jwt.as_ref().filter(|_| !cache.is_token_cached(&proof.secret_hash)) {
            match Box::pin(cache.authenticate_jwt(jwt, &self.jwks_cache, self.clock.system_now())).await {
                Ok(identity) => return Ok(identity),
                // An admin token that the operator chose can have the format of a JWT.
                Err(error) => jwt_error = Some(error),
            }
        }
        let identity = cache.find_token(&proof.secret_hash).await?;
        let identity = identity.ok_or_else(|| jwt_error.unwrap_or(AuthenticationError::UnknownToken.into()))?;
        self.check_expiry(&identity)?;
        Ok(identity)
    }

    pub fn check_expiry(&self, identity: &Identity) -> Result<()> {
        match identity.source.as_ref().and_then(|source| source.expires_at) {
            Some(expired_at) if self.clock.system_now() >= expired_at => {
                Err(AuthenticationError::TokenExpired { expired_at }.into())
            }
            _ => Ok(()),
        }
    }
}
