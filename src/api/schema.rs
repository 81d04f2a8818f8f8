//! OpenAPI schemas of types that lower layers define.

use serde_json::Value;
use utoipa::ToSchema;

use crate::service::issuers::{IssuerState, KeyState};
use crate::service::{ErrorCode, EventAction, EventKind, ReissueMode};
use crate::spec::keyword_schema;

keyword_schema!(ErrorCode, "ErrorCode");
keyword_schema!(EventAction, "EventAction");
keyword_schema!(EventKind, "EventKind");
keyword_schema!(IssuerState, "IssuerState");
keyword_schema!(KeyState, "KeyState");
keyword_schema!(ReissueMode, "Reissue");

/// A field whose stored and requested values differ.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only the schema is used")]
pub struct Change {
    /// A field of `status.normalized`, or `labels.KEY`.
    field: String,
    before: Value,
    after: Value,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only the schema is used")]
pub struct FieldError {
    #[schema(example = "spec.sans[1]")]
    field: String,
    message: String,
}
