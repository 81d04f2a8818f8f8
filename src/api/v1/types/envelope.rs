//! The envelope that all resource types share: `name`, `spec`, `labels` and `status`.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::service::{Document, PutOutcome};
use crate::spec::{Action, Change, Name, Reason};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Full,
    /// For list items, which omit certificates and keys.
    Abridged,
}

/// Converts the service's status of a resource to the `status` field of a response.
pub trait ToStatusResponse: Send + Sync + 'static {
    type Response<'a>: Serialize + ToSchema;

    fn to_response(&self, detail: Detail) -> Self::Response<'_>;

    /// Returns the status without the counters that `If-Match` ignores, or `None` if it has no such counters.
    fn to_response_without_counters(&self) -> Option<Self::Response<'_>> {
        None
    }
}

/// The body of a GET response, or an item of a list.
#[derive(Serialize)]
#[serde(bound = "")]
pub struct ResourceResponse<'a, S: ToStatusResponse> {
    name: &'a Name,
    spec: Cow<'a, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<S::Response<'a>>,
}

impl<'a, S: ToStatusResponse> ResourceResponse<'a, S> {
    pub fn full(document: &'a Document<S>) -> Self {
        Self::new(document, Detail::Full)
    }

    pub fn abridged(document: &'a Document<S>) -> Self {
        Self::new(document, Detail::Abridged)
    }

    fn new(document: &'a Document<S>, detail: Detail) -> Self {
        Self {
            name: &document.name,
            spec: match detail {
                Detail::Full => Cow::Borrowed(&document.raw.spec),
                Detail::Abridged => Cow::Owned(document.raw.abridge_spec()),
            },
            labels: document.raw.labels.as_ref(),
            status: document.status.as_ref().map(|status| status.to_response(detail)),
        }
    }
}

/// The fields that a PUT response adds to the resource.
#[derive(Serialize)]
pub struct PutResult<'a> {
    changed: bool,
    action: Action,
    reasons: &'a [Reason],
    diff: &'a [Change],
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<&'a str>,
}

impl<'a> PutResult<'a> {
    pub fn new<S>(PutOutcome { result, secret, .. }: &'a PutOutcome<S>) -> Self {
        Self {
            changed: result.changed(),
            action: result.action,
            reasons: &result.reasons,
            diff: &result.diff,
            secret: secret.as_ref().map(|secret| secret.as_str()),
        }
    }
}

#[derive(Serialize)]
#[serde(bound = "")]
pub struct PutResponse<'a, S: ToStatusResponse> {
    #[serde(flatten)]
    resource: ResourceResponse<'a, S>,
    #[serde(flatten)]
    result: PutResult<'a>,
}

impl<'a, S: ToStatusResponse> PutResponse<'a, S> {
    pub fn new(outcome: &'a PutOutcome<S>) -> Self {
        Self { resource: ResourceResponse::full(&outcome.document), result: PutResult::new(outcome) }
    }
}
