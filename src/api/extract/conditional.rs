//! Conditional requests (RFC 9110 section 13).

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::header::{IF_MATCH, IF_NONE_MATCH};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Response;
use bytes::Bytes;

use crate::api::error::{ApiError, Result};
use crate::api::response::{self, ETag};

/// The values of `If-Match` and `If-None-Match`. The validation middleware has checked that they are ASCII.
pub struct ConditionalHeaders {
    if_match: Vec<HeaderValue>,
    if_none_match: Vec<HeaderValue>,
}

impl ConditionalHeaders {
    pub fn validate_encoding(headers: &HeaderMap) -> Result<()> {
        for name in [IF_MATCH, IF_NONE_MATCH] {
            if headers.get_all(&name).iter().any(|value| value.to_str().is_err()) {
                return Err(ApiError::NonAsciiHeader { name });
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.if_match.is_empty() && self.if_none_match.is_empty()
    }

    /// Returns true if both conditions are satisfied. `current` is `None` if the resource does not exist.
    pub fn is_satisfied_by(&self, current: Option<&ETag>) -> bool {
        self.satisfies_if_match(current) && self.satisfies_if_none_match(current)
    }

    /// Responds to a GET with 200 and `content`, with 304, or with 412.
    pub fn create_response(
        &self,
        content_type: &'static str,
        content: impl Into<Bytes>,
        etag: ETag,
    ) -> Result<Response> {
        if !self.satisfies_if_match(Some(&etag)) {
            return Err(ApiError::ETagMismatch { etag: etag.as_str().into() });
        }
        let mut response = if self.satisfies_if_none_match(Some(&etag)) {
            response::from_bytes(content_type, content)
        } else {
            response::from_status(StatusCode::NOT_MODIFIED)
        };
        etag.add_to_response(&mut response);
        Ok(response)
    }

    /// Uses strong comparison, apart from the suffix of [`ETag::with_suffix`].
    fn satisfies_if_match(&self, current: Option<&ETag>) -> bool {
        let prefix = current.map(|current| ETag::strip_suffix(current.as_str()));
        let is_match = |tag| matches_tag(tag, current) || Some(ETag::strip_suffix(tag)) == prefix;
        self.if_match.is_empty() || split_tags(&self.if_match).any(is_match)
    }

    /// Uses weak comparison.
    fn satisfies_if_none_match(&self, current: Option<&ETag>) -> bool {
        !split_tags(&self.if_none_match).any(|tag| matches_tag(tag.trim_start_matches("W/"), current))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for ConditionalHeaders {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let get_values = |name| parts.headers.get_all(name).iter().cloned().collect();
        Ok(Self { if_match: get_values(IF_MATCH), if_none_match: get_values(IF_NONE_MATCH) })
    }
}

fn split_tags(values: &[HeaderValue]) -> impl Iterator<Item = &str> {
    values.iter().flat_map(|value| value.to_str().unwrap_or_default().split(',')).map(str::trim)
}

/// Quotes are optional in `tag`, because shells often strip them.
fn matches_tag(tag: &str, current: Option<&ETag>) -> bool {
    current.is_some_and(|current| tag == "*" || tag.trim_matches('"') == current.as_str().trim_matches('"'))
}
