//! The caller of one request, and the state of the database when it was authenticated.

use std::fmt::Display;
use std::sync::Arc;

use super::cache::{AuthCache, CachedPolicy};
use super::identity::{Identity, Proof};
use super::verifier::CredentialVerifier;
use crate::auth::{Caller, RenewalPrincipal};
use crate::keys::QueuePolicy;
use crate::service::error::Result;
use crate::service::retry::retry_on_conflict;
use crate::spec::{Instant, Name};
use crate::store::{Epochs, Write};

#[derive(Clone)]
pub struct RequestContext {
    pub(super) identity: Identity,
    /// `None` for the server's own requests.
    pub(super) proof: Option<Proof>,
    pub(super) epochs: Epochs,
    pub(super) cache: Arc<AuthCache>,
    pub(super) verifier: Arc<CredentialVerifier>,
    pub(super) queue_policy: QueuePolicy,
}

impl RequestContext {
    pub fn caller(&self) -> &Caller {
        &self.identity.caller
    }

    pub(in crate::service) fn epochs(&self) -> Epochs {
        self.epochs
    }

    /// Returns when the caller's token expires. A JWT has none, because its rights are those of its provisioner.
    pub(in crate::service) fn token_expiry(&self) -> Option<Instant> {
        self.identity.source.as_ref()?.expires_at
    }

    pub(in crate::service) fn queue_policy(&self) -> &QueuePolicy {
        &self.queue_policy
    }

    pub(in crate::service) fn with_queue_policy(&self, queue_policy: QueuePolicy) -> Self {
        Self { queue_policy, ..self.clone() }
    }

    pub(in crate::service) async fn find_policy(&self, name: &Name) -> Result<Option<CachedPolicy>> {
        self.cache.find_policy(name).await
    }

    /// Returns an empty write that commits only if the caller's token or provisioner is unchanged.
    pub(in crate::service) fn begin_write(&self) -> Result<Write> {
        self.verifier.check_expiry(&self.identity)?;
        let mut write = Write::default();
        if let Some(source) = &self.identity.source {
            write.require_access(self.epochs.access, source.precondition.clone());
        }
        Ok(write)
    }

    /// Like [`retry_on_conflict`], but authenticates the caller again for each retry, because the conflict may be a
    /// change of its rights. `attempt` must therefore authorize the caller.
    pub(in crate::service) async fn retry_on_conflict<T, F>(
        &self,
        subject: impl Display,
        attempt: impl Fn(Self) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (attempt, mut first) = (&attempt, Some(self.clone()));
        retry_on_conflict(subject, || {
            let context = first.take();
            async move { attempt(if let Some(context) = context { context } else { self.refresh().await? }).await }
        })
        .await
    }

    /// Authenticates the caller again, at the current epochs.
    pub(in crate::service) async fn refresh(&self) -> Result<Self> {
        self.refresh_at(self.verifier.store.get_epochs().await?).await
    }

    pub(in crate::service) async fn refresh_at(&self, epochs: Epochs) -> Result<Self> {
        let mut context = Self { epochs, ..self.clone() };
        if epochs.access != self.epochs.access {
            context.cache = self.verifier.get_cache(epochs.access).await?;
            if let Some(proof) = &self.proof {
                context.identity = self.verifier.verify(&context.cache, proof).await?;
            }
        }
        Ok(context)
    }

    pub(in crate::service) fn to_renewal_principal(&self) -> RenewalPrincipal {
        self.caller().to_renewal_principal(self.identity.source.as_ref().and_then(|source| source.uid.as_deref()))
    }

    /// Returns a context with the current grant of `principal`, or `None` if its token or provisioner was deleted or
    /// is expired at `time`.
    pub(in crate::service) async fn impersonate(
        &self,
        principal: &RenewalPrincipal,
        time: Instant,
    ) -> Result<Option<Self>> {
        let identity = self.cache.find_renewal_identity(principal, time).await?;
        Ok(identity.map(|identity| Self { identity, proof: None, ..self.clone() }))
    }
}
