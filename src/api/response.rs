//! Constructors for successful responses, and ETags.

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use serde::Serialize;

use super::error::{ApiError, Result};
use crate::spec::Digest;

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

/// A quoted digest of a response body. It changes exactly when the body does, and is the same on every replica.
pub struct ETag(String);

impl ETag {
    pub fn from_digest(digest: &Digest) -> Self {
        Self(format!("\"{:.32}\"", digest.to_string()))
    }

    pub fn from_body(body: &[u8]) -> Self {
        Self::from_digest(&Digest::of(body))
    }

    /// Appends `suffix`, which `If-None-Match` compares and `If-Match` ignores.
    pub fn with_suffix(self, suffix: &Self) -> Self {
        Self(format!("{}.{}", self.0.trim_end_matches('"'), suffix.0.trim_start_matches('"')))
    }

    /// Returns `tag` without its quotes and its suffix.
    pub fn strip_suffix(tag: &str) -> &str {
        tag.split_once('.').map_or(tag, |(prefix, _)| prefix).trim_matches('"')
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn add_to_response(self, response: &mut Response) {
        response.headers_mut().extend(HeaderValue::try_from(self.0).map(|value| (ETAG, value)));
    }
}

/// Returns a response without a body.
pub fn from_status(status: StatusCode) -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = status;
    // A response may contain a private key or a token, and a cached one could hide a revocation.
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// Returns a 200 response.
pub fn from_bytes(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = from_status(StatusCode::OK).map(|_| Body::from(body.into()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Returns a 200 response.
pub fn from_json(body: &impl Serialize) -> Result<Response> {
    Ok(from_bytes(JSON, serialize_json(body)?))
}

/// Serializes `body` on one line that ends with a newline.
pub fn serialize_json(body: &impl Serialize) -> Result<Vec<u8>> {
    let mut json = Vec::with_capacity(4096);
    serde_json::to_writer(&mut json, body).map_err(ApiError::internal)?;
    json.push(b'\n');
    Ok(json)
}
