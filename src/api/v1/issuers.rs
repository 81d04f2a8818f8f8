//! `/v1/{x509,ssh}/issuers`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::collection::{Collection, CollectionOperations, SecretField, create_get_response};
use super::examples;
use super::pagination::{create_list_response, parse_page_request};
use super::put::{REISSUE, as_dyn_precondition, create_precondition, create_put_response, parse_put_request};
use super::types::{ApiKind, ResourceResponse};
use crate::api::error::Result;
use crate::api::extract::{Authenticated, ConditionalHeaders, JsonBody, NamePath, PathParams, QueryParams};
use crate::api::openapi::{Media, Operation, Parameter, ParameterType};
use crate::api::response;
use crate::api::route_table::RouteTable;
use crate::service::Service;
use crate::service::certificates::{Ssh, X509};
use crate::service::issuers::{IssuerStatus, UsageCheck};
use crate::spec::schema::{SshIssuerSpec, X509IssuerSpec};

const FORCE: Parameter = Parameter::new("force", ParameterType::Boolean)
    .description("Proceed even if this affects certificates under the issuer or key that are still valid.");

#[derive(Serialize, ToSchema)]
struct RetireResponse {
    /// False if the key was already retired.
    changed: bool,
}

pub fn register_routes(routes: &mut RouteTable) {
    let x509 = Collection {
        path: "/v1/x509/issuers",
        id: "x509_issuer",
        display_name: "X.509 issuer",
        schema_name: "X509Issuer",
        secret_field: Some(SecretField::InRequest),
        example: examples::create_x509_issuer(),
    };
    let ssh = Collection {
        path: "/v1/ssh/issuers",
        id: "ssh_issuer",
        display_name: "SSH issuer",
        schema_name: "SshIssuer",
        secret_field: Some(SecretField::InRequest),
        example: examples::create_ssh_issuer(),
    };
    register_collection::<X509, X509IssuerSpec>(routes, &x509);
    register_collection::<Ssh, SshIssuerSpec>(routes, &ssh);
}

fn register_collection<K: ApiKind, Spec: ToSchema>(routes: &mut RouteTable, collection: &Collection) {
    let CollectionOperations { list, put, get, delete } =
        collection.create_operations::<Spec, IssuerStatus>(&mut routes.schemas);
    let put = put.description(
        "A higher `key_version` rotates the key. `reissue=always` issues a new certificate for the same key.",
    );
    routes.add(put.query(&[REISSUE, FORCE]), put_issuer::<K>);
    routes.add(get, get_issuer::<K>);
    routes.add(list, list_issuers::<K>);
    routes.add(delete.query(&[FORCE]), delete_issuer::<K>);

    let retired = Media::json(routes.schemas.register::<RetireResponse>(), json!({"changed": true}));
    let path = format!("{}/{{name}}/keys/{{id}}/retire", collection.path);
    let retire = Operation::post(path, format!("retire_{}_key", K::PATH_SEGMENT))
        .tag(collection.tag())
        .summary("Retire a replaced key, so that it is no longer trusted")
        .query(&[FORCE])
        .response(StatusCode::OK, "The key is retired.", retired)
        .error(StatusCode::CONFLICT);
    routes.add(retire, retire_key::<K>);
}

async fn put_issuer<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    NamePath(name): NamePath,
    query: QueryParams,
    conditions: ConditionalHeaders,
    body: JsonBody,
) -> Result<Response> {
    let precondition = create_precondition(&conditions);
    let request = parse_put_request(&name, &body.value, &query, as_dyn_precondition(&precondition))?;
    let outcome = service.issuers.put(&context, K::KIND, &request, parse_usage_check(&query)?).await?;
    create_put_response(&request, &outcome)
}

async fn get_issuer<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    NamePath(name): NamePath,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    create_get_response(&service.issuers.get(&context, K::KIND, &name).await?, &conditions)
}

async fn list_issuers<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    query: QueryParams,
) -> Result<Response> {
    let page = service.issuers.list(&context, K::KIND, &parse_page_request(&query)?).await?;
    create_list_response(&page, ResourceResponse::abridged)
}

async fn delete_issuer<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    NamePath(name): NamePath,
    query: QueryParams,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    let usage_check = parse_usage_check(&query)?;
    let precondition = create_precondition(&conditions);
    service.issuers.delete(&context, K::KIND, &name, usage_check, as_dyn_precondition(&precondition)).await?;
    Ok(response::from_status(StatusCode::NO_CONTENT))
}

async fn retire_key<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    NamePath(name): NamePath,
    path: PathParams,
    query: QueryParams,
) -> Result<Response> {
    let usage_check = parse_usage_check(&query)?;
    let status = service.issuers.retire_key(&context, K::KIND, &name, path.get("id")?, usage_check).await?;
    response::from_json(&RetireResponse { changed: status.is_changed() })
}

fn parse_usage_check(query: &QueryParams) -> Result<UsageCheck> {
    Ok(if query.parse_flag(&FORCE)? { UsageCheck::Skip } else { UsageCheck::Enforce })
}
