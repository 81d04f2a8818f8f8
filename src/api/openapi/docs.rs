//! `/openapi.json`, and Swagger UI at `/docs`, which is embedded in the binary.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use bytes::Bytes;
use utoipa::openapi::OpenApi;
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::api::response::JSON;

pub fn create_docs_router<S: Clone + Send + Sync + 'static>(document: &OpenApi) -> Router<S> {
    let json = Bytes::from(document.to_pretty_json().unwrap_or_default() + "\n");
    // Without `validator_url`, Swagger UI would send the document's URL to an external validator.
    let config = Config::from("../openapi.json").validator_url("none").use_base_layout();
    Router::from(SwaggerUi::new("/docs").config(config))
        .route("/openapi.json", get(|| async move { ([(CONTENT_TYPE, JSON)], json) }))
}
