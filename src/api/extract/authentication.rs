//! Extractors that authenticate the caller.

use std::marker::PhantomData;

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;

use super::path::NamePath;
use crate::api::error::{ApiError, Result};
use crate::api::state::AppState;
use crate::auth::Credentials;
use crate::service::certificates::CertificateKind;
use crate::service::{self, RequestContext};
use crate::store::CertificateLookup;

/// Authenticates the caller. Middleware that has already done so passes the result on as a request extension.
#[derive(Clone)]
pub struct Authenticated(pub RequestContext);

impl FromRequestParts<AppState> for Authenticated {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self> {
        if let Some(authenticated) = parts.extensions.remove() {
            return Ok(authenticated);
        }
        Ok(Self(state.service().authenticator.authenticate(&parse_credentials(&parts.headers)?).await?))
    }
}

/// Authenticates the caller and looks up the certificate `{name}` of kind `K`, in one database round trip.
pub struct AuthenticatedLookup<K> {
    pub context: RequestContext,
    pub lookup: CertificateLookup,
    kind: PhantomData<K>,
}

impl<K: CertificateKind> FromRequestParts<AppState> for AuthenticatedLookup<K> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self> {
        let Ok(NamePath(name)) = NamePath::from_request_parts(parts, state).await else {
            // Authentication errors take precedence. The handler's own `NamePath` reports the invalid name.
            let Authenticated(context) = Authenticated::from_request_parts(parts, state).await?;
            return Ok(Self { context, lookup: CertificateLookup::default(), kind: PhantomData });
        };
        let credentials = parse_credentials(&parts.headers)?;
        let service::AuthenticatedLookup { context, lookup } =
            state.service().authenticator.authenticate_with_lookup(&credentials, K::KIND, &name).await?;
        Ok(Self { context, lookup, kind: PhantomData })
    }
}

fn parse_credentials(headers: &HeaderMap) -> Result<Credentials<'_>> {
    match headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.trim().split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(Credentials::Bearer(token.trim())),
        _ => Err(ApiError::MissingCredentials),
    }
}
