//! `POST /v1/apply`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use utoipa::PartialSchema;
use utoipa::openapi::schema::{ObjectBuilder, OneOfBuilder, Type};
use utoipa::openapi::{Ref, RefOr, Required, Schema};

use super::examples;
use super::put::DRY_RUN;
use super::types::{PutResponse, ToStatusResponse};
use crate::api::error::{ApiError, Result};
use crate::api::extract::{Authenticated, JsonBody, QueryParams};
use crate::api::openapi::{Media, Operation, SchemaRegistry};
use crate::api::problem::Problem;
use crate::api::response;
use crate::api::route_table::RouteTable;
use crate::auth::ProvisionerSpec;
use crate::policy::PolicySpec;
use crate::service::certificates::{CertificateKind, CertificateStatus, Ssh, X509};
use crate::service::issuers::IssuerStatus;
use crate::service::{ApplyEntries, ApplyMode, MAX_APPLY_BYTES, PutRequest, RequestContext, ResourceStatus, Service};
use crate::spec::Name;

/// Maps each section of the document to the schema name of its resource type.
const SECTION_SCHEMAS: [(&str, &str); 6] = [
    ("x509_issuers", "X509Issuer"),
    ("ssh_issuers", "SshIssuer"),
    ("policies", "Policy"),
    ("provisioners", "Provisioner"),
    ("x509_certificates", "X509Certificate"),
    ("ssh_certificates", "SshCertificate"),
];

#[derive(Serialize)]
struct ApplyResponse<'a> {
    changed: bool,
    failed: usize,
    x509_issuers: Section<'a, IssuerStatus>,
    ssh_issuers: Section<'a, IssuerStatus>,
    policies: Section<'a, ResourceStatus<PolicySpec>>,
    provisioners: Section<'a, ResourceStatus<ProvisionerSpec>>,
    x509_certificates: Section<'a, CertificateStatus<X509>>,
    ssh_certificates: Section<'a, CertificateStatus<Ssh>>,
}

/// Converts one entry at a time while it is serialized, to limit peak memory.
struct Section<'a, S> {
    entries: &'a ApplyEntries<S>,
    /// The issuer of each failed certificate entry.
    issuers: BTreeMap<Name, Name>,
}

impl<'a, S> Section<'a, S> {
    fn new(entries: &'a ApplyEntries<S>) -> Self {
        Self { entries, issuers: BTreeMap::new() }
    }
}

#[derive(Serialize)]
#[serde(untagged, bound = "")]
enum EntryResponse<'a, S: ToStatusResponse> {
    Applied(PutResponse<'a, S>),
    Failed {
        error: Problem,
        #[serde(skip_serializing_if = "Option::is_none")]
        issuer: Option<&'a Name>,
    },
}

impl<S: ToStatusResponse> Serialize for Section<'_, S> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        serializer.collect_map(self.entries.iter().map(|(name, result)| match result {
            Ok(outcome) => (name, EntryResponse::Applied(PutResponse::new(outcome))),
            Err(error) => (name, EntryResponse::Failed { error: error.into(), issuer: self.issuers.get(name) }),
        }))
    }
}

/// The parameter `dry_run`. As an extractor, it is validated before the large body is read.
struct ModeQuery(ApplyMode);

impl<S: Send + Sync> FromRequestParts<S> for ModeQuery {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Ok(query) = QueryParams::from_request_parts(parts, state).await;
        Ok(Self(if query.parse_flag(&DRY_RUN)? { ApplyMode::DryRun } else { ApplyMode::Commit }))
    }
}

pub fn register_routes(routes: &mut RouteTable) {
    let [success, failure] = register_response_schema(&mut routes.schemas);
    let operation = Operation::post("/v1/apply", "apply")
        .tag("apply")
        .summary("PUT up to 10,000 resources in one request")
        .description(
            "If any spec is invalid or not authorized, nothing is applied. Otherwise the entries are applied in \
             dependency order, and each succeeds or fails independently.",
        )
        .query(&[DRY_RUN])
        .request_body(register_request_schema(&mut routes.schemas), Required::True)
        .response(StatusCode::OK, "Every entry succeeded, and has the response of the equivalent PUT.", success)
        .response(
            StatusCode::CONFLICT,
            "At least one entry failed, and has an `error`. The other entries succeeded.",
            failure,
        );
    routes.add(operation, apply_document);
}

fn register_request_schema(schemas: &mut SchemaRegistry) -> Media {
    let mut request = ObjectBuilder::new();
    for (section, schema_name) in SECTION_SCHEMAS {
        request = request.property(section, create_map_schema(Ref::from_schema_name(format!("{schema_name}Request"))));
    }
    let example = json!({"x509_certificates": {"web": {"spec": examples::create_x509_certificate().spec}}});
    Media::json(schemas.register_object("ApplyRequest", request), example)
}

/// Returns the bodies of status 200 and status 409.
fn register_response_schema(schemas: &mut SchemaRegistry) -> [Media; 2] {
    let failure = ObjectBuilder::new().property("error", schemas.register::<Problem>()).required("error");
    let issuer = ObjectBuilder::new()
        .schema_type(Type::String)
        .description(Some("The issuer that a certificate's spec selects."));
    let failure = schemas.register_object("ApplyFailure", failure.property("issuer", issuer));
    let mut response = ObjectBuilder::new().property("changed", bool::schema()).property("failed", u32::schema());
    for (section, schema_name) in SECTION_SCHEMAS {
        let success = Ref::from_schema_name(format!("{schema_name}Response"));
        let entry = Schema::OneOf(OneOfBuilder::new().item(success).item(failure.clone()).build());
        response = response.property(section, create_map_schema(entry)).required(section);
    }
    let example = json!({
        "changed": true, "failed": 0, "x509_issuers": {}, "ssh_issuers": {}, "policies": {}, "provisioners": {},
        "x509_certificates": {"web": examples::create_x509_certificate().to_put_response()}, "ssh_certificates": {},
    });
    let error = json!({
        "type": "about:blank", "title": "Conflict", "status": 409, "code": "revoked", "errors": [],
        "detail": "the certificate is revoked",
    });
    let failure_example = json!({
        "changed": false, "failed": 1, "x509_issuers": {}, "ssh_issuers": {}, "policies": {}, "provisioners": {},
        "x509_certificates": {"web": {"error": error, "issuer": "default"}}, "ssh_certificates": {},
    });
    let schema = schemas.register_object("ApplyResponse", response.required("changed").required("failed"));
    [example, failure_example].map(|example| Media::json(schema.clone(), example))
}

fn create_map_schema(value_schema: impl Into<RefOr<Schema>>) -> ObjectBuilder {
    ObjectBuilder::new().additional_properties(Some(value_schema.into()))
}

async fn apply_document(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    ModeQuery(mode): ModeQuery,
    body: JsonBody<MAX_APPLY_BYTES>,
) -> Result<Response> {
    let result = service.applier.apply(&context, &body.value, mode).await?;
    let x509_certificates =
        create_certificate_section(&service, &context, body.value.get("x509_certificates"), &result.x509_certificates)
            .await;
    let ssh_certificates =
        create_certificate_section(&service, &context, body.value.get("ssh_certificates"), &result.ssh_certificates)
            .await;
    // Free the document before the response is serialized. `body` keeps its memory permit.
    drop(body.value);
    let failure_count = result.count_failures();
    let mut response = response::from_json(&ApplyResponse {
        changed: result.changed(),
        failed: failure_count,
        x509_issuers: Section::new(&result.x509_issuers),
        ssh_issuers: Section::new(&result.ssh_issuers),
        policies: Section::new(&result.policies),
        provisioners: Section::new(&result.provisioners),
        x509_certificates,
        ssh_certificates,
    })?;
    if failure_count > 0 {
        *response.status_mut() = StatusCode::CONFLICT;
    }
    Ok(response)
}

/// A failed entry has no `status`, but its caller still needs the issuer to download trust anchors and revocations.
async fn create_certificate_section<'a, K: CertificateKind>(
    service: &Service,
    context: &RequestContext,
    bodies: Option<&Value>,
    entries: &'a ApplyEntries<CertificateStatus<K>>,
) -> Section<'a, CertificateStatus<K>> {
    let mut section = Section::new(entries);
    for (name, _) in entries.iter().filter(|(_, result)| result.is_err()) {
        if let Some(body) = bodies.and_then(|bodies| bodies.get(name.as_str()))
            && let Some(issuer) =
                service.certificates.resolve_issuer::<K>(context, &PutRequest::from_body(name, body)).await
        {
            section.issuers.insert(name.clone(), issuer);
        }
        tokio::task::consume_budget().await;
    }
    section
}
