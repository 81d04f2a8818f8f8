//! Errors of the HTTP layer, and the mapping from error codes to HTTP statuses.

use axum::http::{HeaderName, Method, StatusCode, Uri};

use crate::service::{self, ErrorCode};
use crate::spec::ValidationError;

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

/// `Display` is the `detail` of the problem document.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error(transparent)]
    Service(#[from] service::Error),
    #[error("no bearer token: send the header `Authorization: Bearer TOKEN`")]
    MissingCredentials,
    #[error("no route matches {:.200}; /docs lists the routes", .uri.path())]
    RouteNotFound { uri: Uri },
    #[error("this listener serves only /metrics")]
    MetricsRouteNotFound,
    #[error("this port uses TLS: use https://. Plain HTTP serves only CRLs, OCSP and intermediate CA certificates")]
    TlsRequired,
    #[error(
        "this key's certificate is a trust anchor: download the issuer's ca.pem, with https:// if the server uses TLS"
    )]
    TrustAnchorRequested,
    #[error("the method {method} is not allowed on this path; the Allow header lists the allowed methods")]
    MethodNotAllowed { method: Method },
    #[error("the header {name} is not ASCII")]
    NonAsciiHeader { name: HeaderName },
    #[error("If-Match does not match the current ETag {etag}")]
    ETagMismatch { etag: String },
    #[error("the request body could not be read: {0}")]
    BodyRead(axum::Error),
    #[error("the request body exceeds the limit of {max_bytes} bytes")]
    BodyTooLarge { max_bytes: usize },
    #[error("the parsed request body would exceed the memory limit of {max_bytes} bytes; split the request")]
    ParsedBodyTooLarge { max_bytes: usize },
    #[error("the request body is empty; send JSON, such as {{\"spec\": {{}}}}")]
    EmptyBody,
    #[error("the request body is not valid JSON: {0}")]
    InvalidJson(serde_json::Error),
    #[error("{0}; retry the request")]
    Shed(ShedCause),
}

/// The limit that caused a request to be shed.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum ShedCause {
    #[error("the server has too many connections")]
    Connections,
    #[error("the request body took too long to arrive")]
    BodyTimeout,
    #[error("too many large bodies are being received")]
    BodyMemory,
    #[error("too many large requests are in progress")]
    ProcessingMemory,
    #[error("too many large responses are waiting to be read")]
    ResponseMemory,
    #[error("too many lists are being read")]
    Concurrency,
}

/// An invalid request body.
impl From<ValidationError> for ApiError {
    fn from(error: ValidationError) -> Self {
        Self::Service(error.into())
    }
}

impl ApiError {
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        service::Error::internal(cause).into()
    }

    /// An invalid path or query parameter.
    pub fn parameter(name: &str, cause: impl std::fmt::Display) -> Self {
        service::Error::parameter(name, cause).into()
    }

    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Service(error) => error.code(),
            Self::MissingCredentials => ErrorCode::Unauthenticated,
            Self::RouteNotFound { .. } | Self::MetricsRouteNotFound => ErrorCode::NotFound,
            Self::MethodNotAllowed { .. } => ErrorCode::MethodNotAllowed,
            Self::NonAsciiHeader { .. } | Self::BodyRead(_) | Self::TlsRequired | Self::TrustAnchorRequested => {
                ErrorCode::InvalidRequest
            }
            Self::ETagMismatch { .. } => ErrorCode::PreconditionFailed,
            Self::BodyTooLarge { .. } | Self::ParsedBodyTooLarge { .. } => ErrorCode::TooLarge,
            Self::EmptyBody | Self::InvalidJson(_) => ErrorCode::InvalidJson,
            Self::Shed(_) => ErrorCode::Unavailable,
        }
    }
}

pub fn to_http_status(code: ErrorCode) -> StatusCode {
    match code {
        ErrorCode::InvalidJson | ErrorCode::InvalidRequest => StatusCode::BAD_REQUEST,
        ErrorCode::Unauthenticated => StatusCode::UNAUTHORIZED,
        ErrorCode::Forbidden | ErrorCode::PolicyViolation => StatusCode::FORBIDDEN,
        ErrorCode::NotFound => StatusCode::NOT_FOUND,
        ErrorCode::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        ErrorCode::Revoked
        | ErrorCode::ReissueRejected
        | ErrorCode::GenerationMismatch
        | ErrorCode::IssuerExpired
        | ErrorCode::IssuerNotReady
        | ErrorCode::IssuerInUse
        | ErrorCode::KeyVersionRequired
        | ErrorCode::KeyInUse
        | ErrorCode::KeyCompromised
        | ErrorCode::Conflict => StatusCode::CONFLICT,
        ErrorCode::PreconditionFailed => StatusCode::PRECONDITION_FAILED,
        ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ErrorCode::InvalidParameter | ErrorCode::InvalidSpec => StatusCode::UNPROCESSABLE_ENTITY,
        ErrorCode::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        ErrorCode::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}
