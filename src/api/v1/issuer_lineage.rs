//! An issuer's ancestors and key history. These routes require no credential.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::types::ApiKind;
use crate::api::error::Result;
use crate::api::extract::NamePath;
use crate::api::openapi::{Media, Operation};
use crate::api::response;
use crate::api::route_table::RouteTable;
use crate::service::Service;
use crate::service::certificates::{Ssh, X509};

#[derive(Serialize, ToSchema)]
struct IssuerLineage {
    /// The issuer, followed by its ancestors on this server. Their `crl.pem` files together cover its chains.
    issuers: Vec<String>,
    /// The fingerprints of the keys of the issuer and of its current and former ancestors. They include retired keys,
    /// so they identify the CA but are not a list of keys to trust.
    public_keys: Vec<String>,
}

pub fn register_routes(routes: &mut RouteTable) {
    register_route::<X509>(routes);
    register_route::<Ssh>(routes);
}

fn register_route<K: ApiKind>(routes: &mut RouteTable) {
    let kind = K::PATH_SEGMENT;
    let example =
        json!({"issuers": ["default"], "public_keys": ["SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU"]});
    let media = Media::json(routes.schemas.register::<IssuerLineage>(), example);
    let operation =
        Operation::get(format!("/v1/{kind}/issuers/{{name}}/lineage"), format!("get_{kind}_issuer_lineage"))
            .tag(format!("{kind}_issuers"))
            .summary("List the issuer's ancestors and its current and former keys")
            .public()
            .response(StatusCode::OK, "The issuer's lineage.", media);
    routes.add(operation, get_lineage::<K>);
}

async fn get_lineage<K: ApiKind>(State(service): State<Arc<Service>>, NamePath(name): NamePath) -> Result<Response> {
    let lineage = service.issuer_registry.load_current().await?.get_lineage(K::KIND, &name)?;
    response::from_json(&IssuerLineage {
        issuers: lineage.issuers.iter().map(ToString::to_string).collect(),
        public_keys: lineage.public_keys.iter().map(ToString::to_string).collect(),
    })
}
