//! The stored form of policies, provisioners and tokens, which differ only in their specs.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::error::Result;
use super::event::EventKind;
use super::put::Document;
use super::record;
use crate::auth::{ProvisionerSpec, TokenSpec};
use crate::policy::PolicySpec;
use crate::spec::{Duration, FieldErrors, Instant, Name, RawSpec, State};
use crate::store::{Collection, Store};

pub trait Resource: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static {
    const COLLECTION: Collection;
    const EVENT_KIND: EventKind;

    fn parse_spec(spec: &Value, errors: &FieldErrors) -> Option<Self>;

    fn lifetime(&self) -> Option<Duration> {
        None
    }

    /// Returns why a stored resource has no effect.
    fn describe_suspension(&self) -> Option<String> {
        None
    }
}

impl Resource for PolicySpec {
    const COLLECTION: Collection = Collection::Policies;
    const EVENT_KIND: EventKind = EventKind::Policy;

    fn parse_spec(spec: &Value, errors: &FieldErrors) -> Option<Self> {
        Self::parse(spec, errors)
    }
}

impl Resource for ProvisionerSpec {
    const COLLECTION: Collection = Collection::Provisioners;
    const EVENT_KIND: EventKind = EventKind::Provisioner;

    fn parse_spec(spec: &Value, errors: &FieldErrors) -> Option<Self> {
        Self::parse(spec, errors)
    }

    fn describe_suspension(&self) -> Option<String> {
        Self::describe_suspension(self)
    }
}

impl Resource for TokenSpec {
    const COLLECTION: Collection = Collection::Tokens;
    const EVENT_KIND: EventKind = EventKind::Token;

    fn parse_spec(spec: &Value, errors: &FieldErrors) -> Option<Self> {
        Self::parse(spec, errors)
    }

    fn lifetime(&self) -> Option<Duration> {
        self.lifetime
    }
}

pub struct ResourceStatus<R> {
    pub normalized: R,
    pub state: State,
    pub created_at: Instant,
    pub expires_at: Option<Instant>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ResourceRecord<R> {
    #[serde(rename = "sent")]
    pub raw: RawSpec,
    pub normalized: R,
    pub created_at: Instant,
    /// Random, so that it differs from that of a deleted resource with the same name. Format 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}

impl<R: Resource> ResourceRecord<R> {
    pub async fn load(store: &Store, name: &Name) -> Result<Option<Self>> {
        store.find_resource(R::COLLECTION, name).await?.as_deref().map(record::decode).transpose()
    }

    pub fn expires_at(&self) -> Option<Instant> {
        self.normalized.lifetime().map(|lifetime| self.created_at.plus(lifetime))
    }

    pub fn into_document(self, name: &Name, now: Instant) -> Document<ResourceStatus<R>> {
        let (expires_at, created_at) = (self.expires_at(), self.created_at);
        let warnings = Vec::from_iter(self.normalized.describe_suspension());
        let state = if warnings.is_empty() { State::at(now, None, expires_at) } else { State::Revoked };
        let status = ResourceStatus { normalized: self.normalized, state, created_at, expires_at, warnings };
        Document { name: name.clone(), raw: self.raw, status: Some(status) }
    }
}
