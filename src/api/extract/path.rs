//! Path parameters.

use std::convert::Infallible;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;

use crate::api::error::{ApiError, Result};
use crate::spec::Name;

/// The percent-decoded path parameters, or `None` if any of them is not UTF-8.
pub struct PathParams(Option<RawPathParams>);

impl PathParams {
    pub fn get(&self, name: &str) -> Result<&str> {
        let value = self.0.iter().flatten().find_map(|(key, value)| (key == name).then_some(value));
        value.ok_or_else(|| ApiError::parameter(name, "the path is not UTF-8"))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for PathParams {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Infallible> {
        Ok(Self(RawPathParams::from_request_parts(parts, state).await.ok()))
    }
}

/// The path parameter `{name}`.
pub struct NamePath(pub Name);

impl<S: Send + Sync> FromRequestParts<S> for NamePath {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Ok(path) = PathParams::from_request_parts(parts, state).await;
        path.get("name")?.parse().map(Self).map_err(|cause| ApiError::parameter("name", cause))
    }
}
