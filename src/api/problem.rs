//! Error responses as problem documents (RFC 9457).

use axum::http::HeaderValue;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::error::{ApiError, to_http_status};
use super::schema;
use crate::service::{self, ErrorCode};
use crate::spec::{Change, FieldError, Reason};

pub const PROBLEM_JSON: &str = "application/problem+json";

/// Why a request was rejected or failed. A rejected request changes nothing.
#[derive(Serialize, ToSchema)]
pub struct Problem {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// A stable, machine-readable error code.
    code: ErrorCode,
    /// A human-readable description of the cause and the remedy.
    detail: String,
    /// One entry for each invalid field.
    #[schema(value_type = Vec<schema::FieldError>)]
    errors: Vec<FieldError>,
    /// With `reissue_refused`: why a reissue is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Vec<Reason>, required = false)]
    reasons: Option<Vec<Reason>>,
    /// With `reissue_refused`: the fields that differ from the stored spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Vec<schema::Change>, required = false)]
    diff: Option<Vec<Change>>,
}

impl Problem {
    fn new(code: ErrorCode, detail: String) -> Self {
        let status = to_http_status(code);
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code,
            detail,
            errors: Vec::new(),
            reasons: None,
            diff: None,
        }
    }
}

impl From<&service::Error> for Problem {
    fn from(error: &service::Error) -> Self {
        let rejected_reissue = error.rejected_reissue();
        Self {
            errors: error.field_errors(),
            reasons: rejected_reissue.map(|result| result.reasons.clone()),
            diff: rejected_reissue.map(|result| result.diff.clone()),
            ..Self::new(error.code(), error.to_string())
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let problem = match &self {
            Self::Service(error) => Problem::from(error),
            _ => Problem::new(self.code(), self.to_string()),
        };
        let body = serde_json::to_string(&problem).unwrap_or_default() + "\n";
        let mut response = (to_http_status(problem.code), [(CONTENT_TYPE, PROBLEM_JSON)], body).into_response();
        response.headers_mut().extend(match problem.code {
            ErrorCode::Unauthenticated => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            ErrorCode::Unavailable => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        });
        // The metrics middleware counts errors by this extension.
        response.extensions_mut().insert(problem.code);
        response
    }
}
