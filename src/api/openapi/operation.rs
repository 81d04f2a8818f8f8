//! The declaration of a route: its OpenAPI operation, and the settings of its middleware.

use axum::http::StatusCode;
use axum::routing::MethodFilter;
use utoipa::openapi::path::{self, HttpMethod, OperationBuilder, ParameterBuilder, ParameterIn};
use utoipa::openapi::request_body::RequestBodyBuilder;
use utoipa::openapi::security::SecurityRequirement;
use utoipa::openapi::{ContentBuilder, Paths, Ref, Required, ResponseBuilder};

use super::parameter::{Parameter, ParameterType};
use super::schema::Media;
use crate::api::limits::ConcurrencyClass;
use crate::api::problem::PROBLEM_JSON;

pub(super) const BEARER_SCHEME: &str = "bearer";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Security {
    Bearer,
    Public,
}

pub struct Operation {
    pub id: String,
    /// The path in axum's syntax.
    pub route_pattern: String,
    pub security: Security,
    /// Any other query parameter is rejected.
    pub query_parameters: Vec<Parameter>,
    pub concurrency_class: Option<ConcurrencyClass>,
    pub allows_plaintext: bool,
    pub allows_trailing_slash: bool,
    method: HttpMethod,
    path: String,
    error_statuses: Vec<StatusCode>,
    openapi: path::Operation,
}

impl Operation {
    pub fn get(path: impl Into<String>, id: impl Into<String>) -> Self {
        Self::new(HttpMethod::Get, path.into(), id.into())
    }

    pub fn put(path: impl Into<String>, id: impl Into<String>) -> Self {
        Self::new(HttpMethod::Put, path.into(), id.into())
    }

    pub fn post(path: impl Into<String>, id: impl Into<String>) -> Self {
        Self::new(HttpMethod::Post, path.into(), id.into())
    }

    pub fn delete(path: impl Into<String>, id: impl Into<String>) -> Self {
        Self::new(HttpMethod::Delete, path.into(), id.into())
    }

    fn new(method: HttpMethod, path: String, id: String) -> Self {
        let mut openapi = OperationBuilder::new().operation_id(Some(&id));
        let mut error_statuses =
            vec![StatusCode::BAD_REQUEST, StatusCode::UNPROCESSABLE_ENTITY, StatusCode::SERVICE_UNAVAILABLE];
        for name in path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}')) {
            openapi = openapi.parameter(describe_path_parameter(&method, &path, name));
            error_statuses.push(StatusCode::NOT_FOUND);
        }
        Self {
            id,
            route_pattern: path.clone(),
            security: Security::Bearer,
            query_parameters: Vec::new(),
            concurrency_class: None,
            allows_plaintext: false,
            allows_trailing_slash: false,
            method,
            path,
            error_statuses,
            openapi: openapi.build(),
        }
    }

    /// Declares that the route requires no credential.
    pub fn public(self) -> Self {
        Self { security: Security::Public, ..self }
    }

    /// Declares that the response is signed, so a TLS listener also serves it over plain HTTP.
    pub fn allow_plaintext(self) -> Self {
        Self { allows_plaintext: true, ..self }
    }

    pub fn allow_trailing_slash(self) -> Self {
        Self { allows_trailing_slash: true, ..self }
    }

    /// Lets the path parameter `name`, which must be the last segment, contain slashes.
    pub fn wildcard(self, name: &str) -> Self {
        Self { route_pattern: self.route_pattern.replace(&format!("{{{name}}}"), &format!("{{*{name}}}")), ..self }
    }

    pub fn concurrency_class(self, class: ConcurrencyClass) -> Self {
        Self { concurrency_class: Some(class), ..self }
    }

    pub fn query(mut self, parameters: &[Parameter]) -> Self {
        self.query_parameters.extend(parameters);
        self
    }

    pub fn tag(self, tag: impl Into<String>) -> Self {
        self.update_openapi(|openapi| openapi.tag(tag))
    }

    pub fn summary(self, summary: impl Into<String>) -> Self {
        self.update_openapi(|openapi| openapi.summary(Some(summary)))
    }

    pub fn description(self, description: &str) -> Self {
        self.update_openapi(|openapi| openapi.description(Some(description)))
    }

    pub fn request_body(self, media: Media, required: Required) -> Self {
        let body = RequestBodyBuilder::new().content(media.media_type, media.content).required(Some(required));
        self.update_openapi(|openapi| openapi.request_body(Some(body.build()))).error(StatusCode::PAYLOAD_TOO_LARGE)
    }

    pub fn response(self, status: StatusCode, description: &str, media: impl Into<Option<Media>>) -> Self {
        let mut response = ResponseBuilder::new().description(description);
        if let Some(media) = media.into() {
            response = response.content(media.media_type, media.content);
        }
        self.update_openapi(|openapi| openapi.response(status.as_str(), response))
    }

    /// Documents an error status in addition to those that the rest of the declaration implies.
    pub fn error(mut self, status: StatusCode) -> Self {
        self.error_statuses.push(status);
        self
    }

    /// Documents `If-Match`, `If-None-Match` and their responses.
    pub fn conditional(mut self) -> Self {
        for name in ["If-Match", "If-None-Match"] {
            let header =
                Parameter::new(name, ParameterType::String).description("An ETag from an earlier response, or `*`.");
            self = self.update_openapi(|openapi| openapi.parameter(header.to_openapi(ParameterIn::Header)));
        }
        if self.is_read_only() {
            self = self.response(StatusCode::NOT_MODIFIED, "The ETag in If-None-Match is still current.", None);
        }
        self.error(StatusCode::PRECONDITION_FAILED)
    }

    pub fn is_read_only(&self) -> bool {
        self.method == HttpMethod::Get
    }

    pub fn method_filter(&self) -> MethodFilter {
        match self.method {
            HttpMethod::Put => MethodFilter::PUT,
            HttpMethod::Post => MethodFilter::POST,
            HttpMethod::Delete => MethodFilter::DELETE,
            _ => MethodFilter::GET,
        }
    }

    pub(super) fn add_to_paths(&self, paths: &mut Paths, problem_schema: &Ref) {
        let mut openapi = OperationBuilder::from(self.openapi.clone());
        for parameter in &self.query_parameters {
            openapi = openapi.parameter(parameter.to_openapi(ParameterIn::Query));
        }
        let mut error_statuses = self.error_statuses.clone();
        if self.security == Security::Bearer {
            openapi = openapi.security(SecurityRequirement::new::<_, _, String>(BEARER_SCHEME, []));
            error_statuses.extend([StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN]);
        }
        for status in error_statuses {
            let response = ResponseBuilder::new()
                .description(status.canonical_reason().unwrap_or_default())
                .content(PROBLEM_JSON, ContentBuilder::new().schema(Some(problem_schema.clone())).build());
            openapi = openapi.response(status.as_str(), response);
        }
        paths.add_path_operation(&self.path, vec![self.method.clone()], openapi);
    }

    fn update_openapi(self, update: impl FnOnce(OperationBuilder) -> OperationBuilder) -> Self {
        Self { openapi: update(self.openapi.into()).build(), ..self }
    }
}

fn describe_path_parameter(method: &HttpMethod, path: &str, name: &str) -> ParameterBuilder {
    let example = match name {
        // An example that a reader sends unedited must not change a built-in issuer.
        "name" if path.contains("/issuers") && matches!(method, HttpMethod::Put | HttpMethod::Delete) => Some("shop"),
        "name" if path.contains("x509/issuers") => Some("default"),
        "name" if path.contains("ssh/issuers") => Some("user"),
        "name" => Some("web"),
        "id" => Some("3f9c1b0a7e52d648"),
        "serial" => Some("4721093385162750117"),
        "request" => Some("MEMwQTA/MD0wOzAJBgUrDgMCGgUA"),
        _ => None,
    };
    let value_type = if name == "name" { ParameterType::ResourceName } else { ParameterType::String };
    ParameterBuilder::new()
        .name(name)
        .parameter_in(ParameterIn::Path)
        .required(Required::True)
        .schema(Some(value_type.to_schema()))
        .example(example.map(Into::into))
}
