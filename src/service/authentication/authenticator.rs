//! Creates request contexts.

use std::sync::Arc;

use zeroize::Zeroizing;

use super::context::RequestContext;
use super::identity::{Identity, Proof};
use super::verifier::CredentialVerifier;
use crate::auth::{Caller, Credentials, has_jwt_format, hash_token_secret};
use crate::keys::QueuePolicy;
use crate::service::clock::Clock;
use crate::service::error::Result;
use crate::spec::Name;
use crate::store::{CertificateLookup, Epochs, Kind, Store};

pub struct Authenticator {
    verifier: Arc<CredentialVerifier>,
}

pub struct AuthenticatedLookup {
    pub context: RequestContext,
    pub lookup: CertificateLookup,
}

impl Authenticator {
    pub(in crate::service) fn new(store: &Arc<Store>, clock: &Clock) -> Self {
        Self { verifier: Arc::new(CredentialVerifier::new(store, clock)) }
    }

    pub async fn authenticate(&self, credentials: &Credentials<'_>) -> Result<RequestContext> {
        self.authenticate_at(self.verifier.store.get_epochs().await?, credentials).await
    }

    /// Also reads the certificate `name`, in the same database round trip.
    pub async fn authenticate_with_lookup(
        &self,
        credentials: &Credentials<'_>,
        kind: Kind,
        name: &Name,
    ) -> Result<AuthenticatedLookup> {
        let lookup = self.verifier.store.find_certificate(kind, name).await?;
        Ok(AuthenticatedLookup { context: self.authenticate_at(lookup.epochs, credentials).await?, lookup })
    }

    /// Returns the context of the server's own requests.
    pub async fn create_server_context(&self) -> Result<RequestContext> {
        self.create_server_context_at(self.verifier.store.get_epochs().await?).await
    }

    pub(in crate::service) async fn create_server_context_at(&self, epochs: Epochs) -> Result<RequestContext> {
        let (cache, verifier) = (self.verifier.get_cache(epochs.access).await?, self.verifier.clone());
        let identity = Identity { caller: Arc::new(Caller::server()), source: None };
        Ok(RequestContext { identity, proof: None, epochs, cache, verifier, queue_policy: QueuePolicy::Wait })
    }

    async fn authenticate_at(&self, epochs: Epochs, credentials: &Credentials<'_>) -> Result<RequestContext> {
        let proof = match credentials {
            Credentials::Bearer(token) => Proof {
                secret_hash: hash_token_secret(token),
                jwt: has_jwt_format(token).then(|| Arc::new(Zeroizing::new((*token).into()))),
            },
        };
        let (cache, verifier) = (self.verifier.get_cache(epochs.access).await?, self.verifier.clone());
        let identity = verifier.verify(&cache, &proof).await?;
        Ok(RequestContext { identity, proof: Some(proof), epochs, cache, verifier, queue_policy: QueuePolicy::Reject })
    }
}
