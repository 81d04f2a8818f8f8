//! `/v1/policies`, `/v1/provisioners` and `/v1/tokens`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use utoipa::ToSchema;

use super::collection::{Collection, SecretField, create_get_response};
use super::examples;
use super::pagination::{create_list_response, parse_page_request};
use super::put::{as_dyn_precondition, create_precondition, create_put_response, parse_put_request};
use super::types::ResourceResponse;
use crate::api::error::Result;
use crate::api::extract::{Authenticated, ConditionalHeaders, JsonBody, NamePath, QueryParams};
use crate::api::response;
use crate::api::route_table::RouteTable;
use crate::auth::{self, ProvisionerSpec, TokenSpec};
use crate::policy::{self, PolicySpec};
use crate::service::{Resource, ResourceStatus, Service};

pub fn register_routes(routes: &mut RouteTable) {
    let policies = Collection {
        path: "/v1/policies",
        id: "policy",
        display_name: "policy",
        schema_name: "Policy",
        secret_field: None,
        example: examples::create_policy(),
    };
    let provisioners = Collection {
        path: "/v1/provisioners",
        id: "provisioner",
        display_name: "provisioner",
        schema_name: "Provisioner",
        secret_field: None,
        example: examples::create_provisioner(),
    };
    let tokens = Collection {
        path: "/v1/tokens",
        id: "token",
        display_name: "token",
        schema_name: "Token",
        secret_field: Some(SecretField::InResponse),
        example: examples::create_token(),
    };
    register_collection::<PolicySpec, policy::schema::PolicySpec>(routes, &policies);
    register_collection::<ProvisionerSpec, auth::schema::ProvisionerSpec>(routes, &provisioners);
    register_collection::<TokenSpec, auth::schema::TokenSpec>(routes, &tokens);
}

fn register_collection<R: Resource, Spec: ToSchema>(routes: &mut RouteTable, collection: &Collection) {
    let operations = collection.create_operations::<Spec, ResourceStatus<R>>(&mut routes.schemas);
    routes.add(operations.put, put_resource::<R>);
    routes.add(operations.get, get_resource::<R>);
    routes.add(operations.list, list_resources::<R>);
    routes.add(operations.delete, delete_resource::<R>);
}

async fn put_resource<R: Resource>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    NamePath(name): NamePath,
    query: QueryParams,
    conditions: ConditionalHeaders,
    body: JsonBody,
) -> Result<Response> {
    let precondition = create_precondition(&conditions);
    let request = parse_put_request(&name, &body.value, &query, as_dyn_precondition(&precondition))?;
    let outcome = service.resources.put::<R>(&context, &request).await?;
    create_put_response(&request, &outcome)
}

async fn get_resource<R: Resource>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    NamePath(name): NamePath,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    create_get_response(&service.resources.get::<R>(&context, &name).await?, &conditions)
}

async fn list_resources<R: Resource>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    query: QueryParams,
) -> Result<Response> {
    let page = service.resources.list::<R>(&context, &parse_page_request(&query)?).await?;
    create_list_response(&page, ResourceResponse::abridged)
}

async fn delete_resource<R: Resource>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    NamePath(name): NamePath,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    let precondition = create_precondition(&conditions);
    service.resources.delete::<R>(&context, &name, as_dyn_precondition(&precondition)).await?;
    Ok(response::from_status(StatusCode::NO_CONTENT))
}
