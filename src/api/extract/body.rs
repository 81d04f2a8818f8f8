//! Request bodies, with limits on size, time and memory.

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::time::timeout;

use crate::api::error::{ApiError, Result, ShedCause};
use crate::api::limits::{Limits, MAX_UNBUDGETED_BYTES, MIB};
use crate::api::memory_budget::MemoryPermit;
use crate::api::state::AppState;
use crate::spec::json;

const MAX_PARSED_BYTES: usize = 128 * MIB;
/// Specs, certificates and the response use about this many times the memory of the parsed request body.
const PROCESSING_MEMORY_FACTOR: usize = 4;

/// A body of at most `MAX_BYTES`.
pub struct LimitedBytes<const MAX_BYTES: usize> {
    pub bytes: Vec<u8>,
    _body_permit: Option<MemoryPermit>,
}

impl<const MAX_BYTES: usize> LimitedBytes<MAX_BYTES> {
    async fn read_body(mut body: Body, limits: &Limits) -> Result<Self> {
        let content_length = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let (mut bytes, mut permit, mut chunk) = (Vec::new(), None, Bytes::new());
        // The first iteration checks `content_length` before any data is requested from the client.
        loop {
            let known_length = content_length.unwrap_or(0).max(bytes.len() + chunk.len());
            if known_length > MAX_BYTES {
                return Err(ApiError::BodyTooLarge { max_bytes: MAX_BYTES });
            }
            if known_length > MAX_UNBUDGETED_BYTES && permit.is_none() {
                let capacity = content_length.unwrap_or(MAX_BYTES);
                permit = Some(limits.acquire_body_memory(capacity).await?);
                bytes.reserve_exact(capacity - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
            let Some(frame) = body.frame().await else { return Ok(Self { bytes, _body_permit: permit }) };
            chunk = frame.map_err(ApiError::BodyRead)?.into_data().unwrap_or_default();
        }
    }
}

impl<const MAX_BYTES: usize> FromRequest<AppState> for LimitedBytes<MAX_BYTES> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &AppState) -> Result<Self> {
        let limits = state.limits();
        let result = timeout(limits.client_timeout(), Self::read_body(request.into_body(), limits)).await;
        result.map_err(|_| limits.shed_request(ShedCause::BodyTimeout))?
    }
}

/// A JSON body that may be empty. `Content-Type` is ignored, so that plain `curl -d` works.
pub struct OptionalJsonBody<const MAX_BYTES: usize = MIB> {
    pub value: Option<Value>,
    processing_permit: Option<MemoryPermit>,
}

impl<const MAX_BYTES: usize> FromRequest<AppState> for OptionalJsonBody<MAX_BYTES> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &AppState) -> Result<Self> {
        let body = LimitedBytes::<MAX_BYTES>::from_request(request, state).await?;
        let parsed_bytes = estimate_parsed_size(&body.bytes);
        if parsed_bytes > MAX_PARSED_BYTES {
            return Err(ApiError::ParsedBodyTooLarge { max_bytes: MAX_PARSED_BYTES });
        }
        let processing_permit = match parsed_bytes * PROCESSING_MEMORY_FACTOR {
            ..=MAX_UNBUDGETED_BYTES => None,
            // Boxed to keep the future of a small request small.
            bytes => Some(Box::pin(state.limits().acquire_processing_memory(bytes)).await?),
        };
        let value = (!body.bytes.trim_ascii().is_empty()).then(|| json::parse(&body.bytes)).transpose();
        Ok(Self { value: value.map_err(ApiError::InvalidJson)?, processing_permit })
    }
}

/// A required JSON body. It reserves the memory to process the request until the handler returns.
pub struct JsonBody<const MAX_BYTES: usize = MIB> {
    pub value: Value,
    _processing_permit: Option<MemoryPermit>,
}

impl<const MAX_BYTES: usize> FromRequest<AppState> for JsonBody<MAX_BYTES> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &AppState) -> Result<Self> {
        let body = OptionalJsonBody::<MAX_BYTES>::from_request(request, state).await?;
        Ok(Self { value: body.value.ok_or(ApiError::EmptyBody)?, _processing_permit: body.processing_permit })
    }
}

/// Estimates the memory that `json` uses once parsed, which can be 100 times its length: a map's first node has 11
/// slots, and an array's first allocation has 4. Punctuation inside strings is counted too, which only overestimates.
fn estimate_parsed_size(json: &[u8]) -> usize {
    let sizes = json.iter().map(|byte| match byte {
        b'{' => 640,
        b'[' => 128,
        b',' => 64,
        _ => 1,
    });
    sizes.fold(0, usize::saturating_add)
}
