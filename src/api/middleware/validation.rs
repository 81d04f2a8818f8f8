//! Rejects undeclared query parameters and malformed conditional headers, whether or not the handler extracts them.

use std::sync::Arc;
use std::task::{Context, Poll};

use axum::extract::{FromRequestParts, Request};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::future::{BoxFuture, Either};
use tower::{Layer, Service};

use crate::api::error::{ApiError, Result};
use crate::api::extract::{Authenticated, ConditionalHeaders, QueryParams};
use crate::api::openapi::{Operation, Parameter, Security};
use crate::api::state::AppState;

struct Validator {
    query_parameters: Vec<Parameter>,
    security: Security,
    state: AppState,
}

impl Validator {
    fn validate_request(&self, request: &Request) -> Result<()> {
        QueryParams::validate_keys(request.uri(), &self.query_parameters)?;
        ConditionalHeaders::validate_encoding(request.headers())
    }

    /// An authentication error takes precedence over `error`.
    async fn reject_request(&self, mut parts: Parts, error: ApiError) -> Response {
        let authentication_error = match self.security {
            Security::Bearer => Authenticated::from_request_parts(&mut parts, &self.state).await.err(),
            Security::Public => None,
        };
        authentication_error.unwrap_or(error).into_response()
    }
}

#[derive(Clone)]
pub struct ValidationLayer(Arc<Validator>);

impl ValidationLayer {
    pub fn new(operation: &Operation, state: &AppState) -> Self {
        let query_parameters = operation.query_parameters.clone();
        Self(Arc::new(Validator { query_parameters, security: operation.security, state: state.clone() }))
    }
}

impl<S> Layer<S> for ValidationLayer {
    type Service = ValidationService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        ValidationService { inner, validator: self.0.clone() }
    }
}

#[derive(Clone)]
pub struct ValidationService<S> {
    inner: S,
    validator: Arc<Validator>,
}

impl<S: Service<Request, Response = Response>> Service<Request> for ValidationService<S> {
    type Response = Response;
    type Error = S::Error;
    type Future = Either<S::Future, BoxFuture<'static, Result<Response, S::Error>>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let Err(error) = self.validator.validate_request(&request) else {
            return Either::Left(self.inner.call(request));
        };
        let validator = self.validator.clone();
        Either::Right(Box::pin(async move {
            let (parts, _body) = request.into_parts();
            Ok(validator.reject_request(parts, error).await)
        }))
    }
}
