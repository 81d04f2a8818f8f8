//! What the PUT handlers of all resource types share. DELETE uses the same preconditions.

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::Value;

use super::types::{PutResult, ResourceResponse, ToStatusResponse};
use crate::api::error::{ApiError, Result};
use crate::api::extract::{ConditionalHeaders, QueryParams};
use crate::api::openapi::{Parameter, ParameterType};
use crate::api::response::{self, ETag, JSON};
use crate::service::{Document, DocumentPrecondition, PutOutcome, PutRequest, ReissueMode};
use crate::spec::{Action, Name};

pub const DRY_RUN: Parameter = Parameter::new("dry_run", ParameterType::Boolean)
    .description("Report what would happen, without signing or writing anything.");
pub const REISSUE: Parameter = Parameter::new("reissue", ParameterType::Enum { schema_name: ReissueMode::SCHEMA_NAME })
    .description("`auto` is the default. `always` forces a reissue. `fail` returns 409 if a reissue is required.");

/// Returns a predicate that evaluates `conditions` against the stored resource. It is `None` for an unconditional
/// request, so that the service does not build the stored document.
pub fn create_precondition<S: ToStatusResponse>(
    conditions: &ConditionalHeaders,
) -> Option<impl Fn(Option<&Document<S>>) -> bool + Sync> {
    (!conditions.is_empty()).then_some(|stored: Option<&Document<S>>| {
        let etag = stored.and_then(|document| {
            compute_etag(document, &response::serialize_json(&ResourceResponse::full(document)).ok()?).ok()
        });
        conditions.is_satisfied_by(etag.as_ref())
    })
}

/// Returns the ETag of `document`, whose GET response is `body`.
pub fn compute_etag<S: ToStatusResponse>(document: &Document<S>, body: &[u8]) -> Result<ETag> {
    let etag = ETag::from_body(body);
    let Some(status) = document.status.as_ref().and_then(S::to_response_without_counters) else { return Ok(etag) };
    Ok(ETag::from_body(&response::serialize_json(&(&document.raw, status))?).with_suffix(&etag))
}

pub fn as_dyn_precondition<S>(
    predicate: &Option<impl Fn(Option<&Document<S>>) -> bool + Sync>,
) -> DocumentPrecondition<'_, S> {
    predicate.as_ref().map(|predicate| predicate as _)
}

pub fn parse_put_request<'a, S>(
    name: &'a Name,
    body: &'a Value,
    query: &QueryParams,
    precondition: DocumentPrecondition<'a, S>,
) -> Result<PutRequest<'a, S>> {
    let dry_run = query.parse_flag(&DRY_RUN)?;
    let reissue = query.parse(&REISSUE)?.unwrap_or(ReissueMode::Auto);
    Ok(PutRequest { dry_run, reissue, precondition, ..PutRequest::from_body(name, body) })
}

/// The response is the GET body plus the fields of [`PutResult`], with the ETag of the GET body. The two JSON objects
/// are spliced together so that the resource is serialized only once.
pub fn create_put_response<S: ToStatusResponse>(
    request: &PutRequest<'_, S>,
    outcome: &PutOutcome<S>,
) -> Result<Response> {
    let mut body = response::serialize_json(&ResourceResponse::full(&outcome.document))?;
    let etag = (!request.dry_run).then(|| compute_etag(&outcome.document, &body)).transpose()?;
    let splice_index = body.len().saturating_sub("}\n".len());
    body.truncate(splice_index);
    serde_json::to_writer(&mut body, &PutResult::new(outcome)).map_err(ApiError::internal)?;
    if let Some(opening_brace) = body.get_mut(splice_index) {
        *opening_brace = b',';
    }
    body.push(b'\n');

    let mut response = response::from_bytes(JSON, body);
    if outcome.result.action == Action::Created && !request.dry_run {
        *response.status_mut() = StatusCode::CREATED;
    }
    if let Some(etag) = etag {
        etag.add_to_response(&mut response);
    }
    Ok(response)
}
