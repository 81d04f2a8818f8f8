//! `/v1/{x509,ssh}/certificates`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use utoipa::ToSchema;

use super::collection::{Collection, CollectionOperations, SecretField, create_get_response};
use super::examples;
use super::pagination::{create_list_operation, create_list_response, parse_page_request, register_list_schema};
use super::put::{REISSUE, as_dyn_precondition, create_precondition, create_put_response, parse_put_request};
use super::types::{ApiKind, Detail, Generation, ResourceResponse};
use crate::api::error::Result;
use crate::api::extract::{Authenticated, AuthenticatedLookup, ConditionalHeaders, JsonBody, NamePath, QueryParams};
use crate::api::openapi::{Parameter, ParameterType};
use crate::api::response;
use crate::api::route_table::RouteTable;
use crate::service::certificates::{CertificateStatus, DeleteMode, Label, ListFilter, Ssh, X509};
use crate::service::{ReissueMode, Service};
use crate::spec::schema::{SshCertificateSpec, X509CertificateSpec};
use crate::spec::ssh::{CertType, normalize_principal};
use crate::spec::x509::San;
use crate::spec::{self, TextError, validate_text};

const MAX_LABEL_FILTER_LENGTH: usize = 512;

const EXPIRES_WITHIN: Parameter = Parameter::new("expires_within", ParameterType::String)
    .example("30d")
    .description("Only certificates that expire within this duration or have already expired.");
const STATE: Parameter = Parameter::new("state", ParameterType::Enum { schema_name: spec::State::SCHEMA_NAME });
const ISSUER: Parameter = Parameter::new("issuer", ParameterType::String).example("default");
const LABEL: Parameter = Parameter::new("label", ParameterType::StringArray)
    .description("`key=value`. If the parameter is repeated, all labels must match.");
const NAME_PREFIX: Parameter = Parameter::new("name_prefix", ParameterType::String)
    .example("shop-")
    .description("Only certificates whose name starts with this prefix.");
const SAN: Parameter = Parameter::new("san", ParameterType::String)
    .example("web.internal")
    .description("Only certificates with this SAN. The value is normalized before the comparison.");
const PRINCIPAL: Parameter = Parameter::new("principal", ParameterType::String)
    .example("deploy")
    .description("Only certificates with this principal. The match is case-sensitive for user certificates only.");
const REVOKE: Parameter =
    Parameter::new("revoke", ParameterType::Boolean).description("Also revoke all unexpired generations.");

#[derive(Debug, thiserror::Error)]
enum LabelFilterError {
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("must be key=value, as in label=team=shop")]
    MissingValue,
}

pub fn register_routes(routes: &mut RouteTable) {
    let x509 = Collection {
        path: "/v1/x509/certificates",
        id: "x509_certificate",
        display_name: "X.509 certificate",
        schema_name: "X509Certificate",
        secret_field: Some(SecretField::InRequest),
        example: examples::create_x509_certificate(),
    };
    let ssh = Collection {
        path: "/v1/ssh/certificates",
        id: "ssh_certificate",
        display_name: "SSH certificate",
        schema_name: "SshCertificate",
        secret_field: None,
        example: examples::create_ssh_certificate(),
    };
    routes.schemas.register::<ReissueMode>();
    register_collection::<X509, X509CertificateSpec>(routes, &x509, SAN);
    register_collection::<Ssh, SshCertificateSpec>(routes, &ssh, PRINCIPAL);
}

/// `identity_filter` is the list filter that only this kind has.
fn register_collection<K: ApiKind, Spec: ToSchema>(
    routes: &mut RouteTable,
    collection: &Collection,
    identity_filter: Parameter,
) {
    let CollectionOperations { list, put, get, delete } =
        collection.create_operations::<Spec, CertificateStatus<K>>(&mut routes.schemas);
    let put = put.description(
        "Returns the stored certificate unless a change in the normalized spec, a change of issuer or the renewal \
         time requires a new one.",
    );
    let delete = delete.description("The history is kept, and the certificate stays valid unless it is revoked.");
    let filters = [EXPIRES_WITHIN, STATE, ISSUER, LABEL, NAME_PREFIX, identity_filter];
    routes.add(put.query(&[REISSUE]), put_certificate::<K>);
    routes.add(get, get_certificate::<K>);
    routes.add(list.query(&filters), list_certificates::<K>);
    routes.add(delete.query(&[REVOKE]), delete_certificate::<K>);

    let generation = routes.schemas.register::<Generation>();
    let page = register_list_schema(&mut routes.schemas, "Generation", generation, examples::create_generation());
    let history = create_list_operation(
        format!("{}/{{name}}/history", collection.path),
        format!("get_{}_history", K::PATH_SEGMENT),
    )
    .tag(collection.tag())
    .summary("List the generations of a certificate")
    .response(StatusCode::OK, "One page, newest first. The history remains after DELETE.", page);
    routes.add(history, list_history::<K>);
}

async fn put_certificate<K: ApiKind>(
    State(service): State<Arc<Service>>,
    AuthenticatedLookup { context, lookup, .. }: AuthenticatedLookup<K>,
    NamePath(name): NamePath,
    query: QueryParams,
    conditions: ConditionalHeaders,
    body: JsonBody,
) -> Result<Response> {
    let precondition = create_precondition(&conditions);
    let request = parse_put_request(&name, &body.value, &query, as_dyn_precondition(&precondition))?;
    let outcome = service.certificates.put::<K>(&context, &request, Some(lookup)).await?;
    create_put_response(&request, &outcome)
}

async fn get_certificate<K: ApiKind>(
    State(service): State<Arc<Service>>,
    AuthenticatedLookup { context, lookup, .. }: AuthenticatedLookup<K>,
    NamePath(name): NamePath,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    create_get_response(&service.inventory.get::<K>(&context, &name, lookup).await?, &conditions)
}

async fn list_certificates<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    query: QueryParams,
) -> Result<Response> {
    let page = service.inventory.list::<K>(&context, parse_filter(&query)?, &parse_page_request(&query)?).await?;
    create_list_response(&page, ResourceResponse::abridged)
}

async fn delete_certificate<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    NamePath(name): NamePath,
    query: QueryParams,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    let mode = if query.parse_flag(&REVOKE)? { DeleteMode::Revoke } else { DeleteMode::KeepValid };
    let precondition = create_precondition(&conditions);
    service.certificates.delete::<K>(&context, &name, mode, as_dyn_precondition(&precondition)).await?;
    Ok(response::from_status(StatusCode::NO_CONTENT))
}

async fn list_history<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    NamePath(name): NamePath,
    query: QueryParams,
) -> Result<Response> {
    let page = service.inventory.list_history::<K>(&context, &name, &parse_page_request(&query)?).await?;
    create_list_response(&page, |generation| Generation::new(generation, Detail::Abridged))
}

fn parse_filter(query: &QueryParams) -> Result<ListFilter> {
    let san = query.parse::<San>(&SAN)?.map(|san| san.to_string());
    let principal = query.parse_with(&PRINCIPAL, |text| normalize_principal(text, CertType::User))?;
    Ok(ListFilter {
        san_or_principal: san.or(principal),
        labels: query.parse_all_with(&LABEL, parse_label)?,
        issuer: query.parse(&ISSUER)?,
        state: query.parse(&STATE)?,
        expires_within: query.parse(&EXPIRES_WITHIN)?,
        name_prefix: query.parse(&NAME_PREFIX)?,
    })
}

fn parse_label(text: &str) -> Result<Label, LabelFilterError> {
    let (key, value) =
        validate_text(text, MAX_LABEL_FILTER_LENGTH)?.split_once('=').ok_or(LabelFilterError::MissingValue)?;
    Ok(Label { key: key.into(), value: value.into() })
}
