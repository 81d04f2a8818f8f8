//! The tokens, provisioners and policies of one access epoch, each loaded on first use.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, PoisonError, RwLock};

use tokio::sync::OnceCell;

use super::identity::{Identity, IdentitySource};
use crate::auth::{
    AuthenticationError, Caller, GrantSource, JwksCache, JwtAuthenticator, PrincipalId, ProvisionerSpec,
    RenewalPrincipal, TokenSpec,
};
use crate::policy::{Policy, PolicySpec};
use crate::service::error::Result;
use crate::service::record;
use crate::service::resource_record::{Resource, ResourceRecord};
use crate::spec::{Digest, Instant, Name};
use crate::store::{Collection, Precondition, Store};

/// Misses are not cached, so a caller cannot make it grow.
pub struct AuthCache {
    store: Arc<Store>,
    tokens_by_secret: LoadingMap<Digest, Identity>,
    tokens: LoadingMap<Name, Arc<CachedResource<TokenSpec>>>,
    provisioners: LoadingMap<Name, Arc<CachedResource<ProvisionerSpec>>>,
    policies: LoadingMap<Name, CachedPolicy>,
    jwt_provisioners: OnceCell<JwtProvisioners>,
}

#[derive(Clone)]
pub struct CachedPolicy {
    pub policy: Arc<Policy>,
    /// Satisfied while the stored policy is unchanged. `None` for a policy that only a dry run has created.
    pub precondition: Option<Arc<Precondition>>,
}

struct CachedResource<R> {
    spec: R,
    source: Arc<IdentitySource>,
}

struct JwtProvisioners {
    authenticator: JwtAuthenticator,
    sources: HashMap<Name, Arc<IdentitySource>>,
}

impl<R: Resource> CachedResource<R> {
    fn decode(name: &Name, text: String) -> Result<Self> {
        let stored: ResourceRecord<R> = record::decode(&text)?;
        let precondition =
            Precondition::ResourceRecord { collection: R::COLLECTION, name: name.clone(), record: Some(text) };
        let source =
            IdentitySource { expires_at: stored.expires_at(), uid: stored.uid, precondition: precondition.into() };
        Ok(Self { spec: stored.normalized, source: source.into() })
    }

    /// Returns true if `principal` refers to this resource rather than to an earlier one with the same name.
    fn is_source_of(&self, principal: &RenewalPrincipal, now: Instant) -> bool {
        self.source.uid == principal.source_uid && self.source.expires_at.is_none_or(|expiry| now < expiry)
    }

    fn to_identity(&self, caller: Caller) -> Identity {
        Identity { caller: caller.into(), source: Some(self.source.clone()) }
    }
}

impl AuthCache {
    pub fn new(store: Arc<Store>) -> Self {
        let (tokens_by_secret, tokens, provisioners, policies, jwt_provisioners) = Default::default();
        Self { store, tokens_by_secret, tokens, provisioners, policies, jwt_provisioners }
    }

    pub fn is_token_cached(&self, secret_hash: &Digest) -> bool {
        self.tokens_by_secret.get(secret_hash).is_some()
    }

    pub async fn find_token(&self, secret_hash: &Digest) -> Result<Option<Identity>> {
        let load = || async {
            let Some(row) = self.store.find_by_secret_hash(secret_hash).await? else { return Ok(None) };
            if row.collection == Collection::AdminToken {
                let precondition = Precondition::SecretHashExists(*secret_hash).into();
                let source = IdentitySource { uid: None, expires_at: None, precondition };
                return Ok(Some(Identity { caller: Caller::admin().into(), source: Some(source.into()) }));
            }
            let token = CachedResource::<TokenSpec>::decode(&row.name, row.record)?;
            Ok(Some(token.to_identity(Caller::from_token(&row.name, &token.spec))))
        };
        self.tokens_by_secret.get_or_load(secret_hash, load).await
    }

    pub async fn find_policy(&self, name: &Name) -> Result<Option<CachedPolicy>> {
        let load = || async {
            Ok(self.load_resource::<PolicySpec>(name).await?.map(|stored| CachedPolicy {
                policy: Policy::new(name.clone(), stored.spec.clone()).into(),
                precondition: Some(stored.source.precondition.clone()),
            }))
        };
        self.policies.get_or_load(name, load).await
    }

    /// Returns `principal` with its current grant, or `None` if its token or provisioner is gone or expired at `time`.
    pub async fn find_renewal_identity(&self, principal: &RenewalPrincipal, time: Instant) -> Result<Option<Identity>> {
        Ok(match &principal.source {
            None => Some(Identity { caller: principal.to_admin_caller().into(), source: None }),
            Some(GrantSource::Token(name)) => {
                let token = self.tokens.get_or_load(name, || self.load_resource(name)).await?;
                let token = token.filter(|token| token.is_source_of(principal, time));
                token.map(|token| token.to_identity(principal.to_token_caller(name, &token.spec)))
            }
            Some(GrantSource::Provisioner(name)) => {
                let provisioner = self.provisioners.get_or_load(name, || self.load_resource(name)).await?;
                let provisioner = provisioner.filter(|stored| {
                    stored.is_source_of(principal, time) && stored.spec.describe_suspension().is_none()
                });
                provisioner.map(|stored| stored.to_identity(principal.to_provisioner_caller(name, &stored.spec)))
            }
        })
    }

    pub async fn authenticate_jwt(&self, jwt: &str, jwks_cache: &JwksCache, now: Instant) -> Result<Identity> {
        let load = || async {
            let (mut specs, mut sources) = (Vec::new(), HashMap::new());
            for row in self.store.list_resources(Collection::Provisioners, "", usize::MAX).await? {
                let CachedResource { spec, source } = CachedResource::decode(&row.name, row.record)?;
                sources.insert(row.name.clone(), source);
                specs.push((row.name, spec));
            }
            Result::Ok(JwtProvisioners { authenticator: JwtAuthenticator::new(specs, jwks_cache), sources })
        };
        let JwtProvisioners { authenticator, sources } = self.jwt_provisioners.get_or_try_init(load).await?;
        let caller = authenticator.authenticate(jwt, now).await?;
        let source = if let PrincipalId::Provisioner { name, .. } = caller.id() { sources.get(name) } else { None };
        Ok(Identity { source: Some(source.ok_or(AuthenticationError::UnknownToken)?.clone()), caller })
    }

    async fn load_resource<R: Resource>(&self, name: &Name) -> Result<Option<Arc<CachedResource<R>>>> {
        let text = self.store.find_resource(R::COLLECTION, name).await?;
        text.map(|text| CachedResource::decode(name, text).map(Arc::new)).transpose()
    }
}

struct LoadingMap<K, V>(RwLock<HashMap<K, V>>);

impl<K: Eq + Hash + Clone, V: Clone> LoadingMap<K, V> {
    fn get(&self, key: &K) -> Option<V> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    async fn get_or_load<F>(&self, key: &K, load: impl FnOnce() -> F) -> Result<Option<V>>
    where
        F: Future<Output = Result<Option<V>>>,
    {
        if let Some(value) = self.get(key) {
            return Ok(Some(value));
        }
        let loaded = Box::pin(load()).await?;
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        entries.extend(loaded.clone().map(|value| (key.clone(), value)));
        Ok(loaded)
    }
}

impl<K, V> Default for LoadingMap<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}
