//! The top level of the OpenAPI document.

use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ComponentsBuilder, InfoBuilder, OpenApi, Paths};

use super::operation::{BEARER_SCHEME, Operation};
use super::schema::SchemaRegistry;
use crate::api::problem::Problem;

const DESCRIPTION: &str = "PUT the spec of the desired certificate under a name. The server returns the stored \
    certificate, byte for byte, unless a change in the normalized spec, a change of issuer or the renewal time \
    requires a new one. The response then lists the reasons.";

pub fn create_document<'a>(operations: impl Iterator<Item = &'a Operation>, mut schemas: SchemaRegistry) -> OpenApi {
    let problem_schema = schemas.register::<Problem>();
    let mut paths = Paths::new();
    for operation in operations {
        operation.add_to_paths(&mut paths, &problem_schema);
    }
    let info = InfoBuilder::new().title("steadycert").version(env!("CARGO_PKG_VERSION")).description(Some(DESCRIPTION));
    let components = ComponentsBuilder::new()
        .schemas_from_iter(schemas.into_schemas())
        .security_scheme(BEARER_SCHEME, SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let mut document = OpenApi::new(info.build(), paths);
    document.components = Some(components.build());
    document
}
