//! Revocation by name or by serial, and lookup by serial.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa::openapi::Required;

use super::examples;
use super::types::{ApiKind, Detail, Generation};
use crate::api::error::Result;
use crate::api::extract::{Authenticated, NamePath, OptionalJsonBody, PathParams};
use crate::api::openapi::{Media, Operation};
use crate::api::response;
use crate::api::route_table::RouteTable;
use crate::service::Service;
use crate::service::certificates::{Ssh, X509};
use crate::service::revocation::RevocationResult;
use crate::spec::{FieldErrors, FieldReader, RevocationReason};

#[derive(ToSchema)]
struct RevokeRequest {
    #[schema(required = false)]
    reason: RevocationReason,
}

impl RevokeRequest {
    fn parse(body: &OptionalJsonBody) -> Result<Self> {
        let body = body.value.as_ref().unwrap_or(&Value::Null);
        let reason =
            FieldErrors::collect(|errors| Some(FieldReader::open(body, "", &["reason"], errors).parse("reason")));
        Ok(Self { reason: reason?.unwrap_or(RevocationReason::Unspecified) })
    }
}

#[derive(Serialize, ToSchema)]
struct RevokeResponse {
    /// False if all of the certificates were already revoked.
    changed: bool,
    /// The serials of all certificates that the request applies to.
    #[schema(value_type = Vec<String>)]
    revoked: BTreeSet<String>,
}

impl From<RevocationResult> for RevokeResponse {
    fn from(result: RevocationResult) -> Self {
        Self { changed: result.status.is_changed(), revoked: result.serials }
    }
}

pub fn register_routes(routes: &mut RouteTable) {
    register_kind::<X509>(routes);
    register_kind::<Ssh>(routes);
}

fn register_kind<K: ApiKind>(routes: &mut RouteTable) {
    let kind = K::PATH_SEGMENT;
    let tag = &format!("{kind}_certificates");
    let request = Media::json(routes.schemas.register::<RevokeRequest>(), json!({"reason": "superseded"}));
    let example = json!({"changed": true, "revoked": [examples::SERIAL]});
    let response = Media::json(routes.schemas.register::<RevokeResponse>(), example);
    let create_revoke_operation = |target_path: &str, id_suffix: &str| {
        Operation::post(format!("/v1/{kind}/{target_path}/revoke"), format!("revoke_{kind}_{id_suffix}"))
            .tag(tag)
            .description(
                "The request is idempotent. With `key_compromise`, every certificate for the same key is revoked, and \
                 no new certificate is issued for that key.",
            )
            .request_body(request.clone(), Required::False)
            .response(StatusCode::OK, "The revocation is durably stored.", response.clone())
            .error(StatusCode::CONFLICT)
    };
    let by_name = create_revoke_operation("certificates/{name}", "certificate");
    routes.add(by_name.summary("Revoke all unexpired generations of a certificate"), revoke_by_name::<K>);
    let by_serial = create_revoke_operation("issued/{serial}", "serial");
    routes.add(by_serial.summary("Revoke one certificate by its serial"), revoke_by_serial::<K>);

    let generation = Media::json(routes.schemas.register::<Generation>(), examples::create_generation());
    let get = Operation::get(format!("/v1/{kind}/issued/{{serial}}"), format!("get_{kind}_issued"))
        .tag(tag)
        .summary("Get a certificate by its serial")
        .response(StatusCode::OK, "Any certificate that this CA signed, including deleted ones.", generation);
    routes.add(get, get_by_serial::<K>);
}

async fn revoke_by_name<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    NamePath(name): NamePath,
    body: OptionalJsonBody,
) -> Result<Response> {
    let RevokeRequest { reason } = RevokeRequest::parse(&body)?;
    let result = service.revoker.revoke_name(&context, K::KIND, &name, reason).await?;
    response::from_json(&RevokeResponse::from(result))
}

async fn revoke_by_serial<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    path: PathParams,
    body: OptionalJsonBody,
) -> Result<Response> {
    let RevokeRequest { reason } = RevokeRequest::parse(&body)?;
    let result = service.revoker.revoke_serial(&context, K::KIND, path.get("serial")?, reason).await?;
    response::from_json(&RevokeResponse::from(result))
}

async fn get_by_serial<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    path: PathParams,
) -> Result<Response> {
    let generation = service.inventory.get_by_serial::<K>(&context, path.get("serial")?).await?;
    response::from_json(&Generation::new(&generation, Detail::Full))
}
