//! Response bodies of policies, provisioners and tokens.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::envelope::{Detail, ToStatusResponse};
use crate::service::{self, Resource};
use crate::spec::{Instant, State};

#[derive(Serialize, ToSchema)]
pub struct ResourceStatus {
    /// `valid`, `expired` for a token past its lifetime, or `revoked` for a suspended provisioner.
    state: State,
    #[schema(value_type = String, format = DateTime)]
    created_at: Instant,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    expires_at: Option<Instant>,
    /// The normalized spec, with all defaults applied.
    #[schema(value_type = BTreeMap<String, Value>)]
    normalized: Value,
    /// Why a provisioner is suspended. Omitted if it is not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    warnings: Vec<String>,
}

impl<R: Resource> ToStatusResponse for service::ResourceStatus<R> {
    type Response<'a> = ResourceStatus;

    fn to_response(&self, detail: Detail) -> ResourceStatus {
        let mut normalized = serde_json::to_value(&self.normalized).unwrap_or_default();
        if let Some(fields) = normalized.as_object_mut().filter(|_| detail == Detail::Abridged) {
            fields.remove("ca");
        }
        ResourceStatus {
            state: self.state,
            created_at: self.created_at,
            expires_at: self.expires_at,
            normalized,
            warnings: self.warnings.clone(),
        }
    }
}
