//! An issuer's trust anchors, chain and revocation status. These routes require no credential.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, EXPIRES, LAST_MODIFIED};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use utoipa::openapi::Required;

use super::examples::{CRL_PEM, DER, PEM, SSH_PUBLIC_KEY};
use super::types::ApiKind;
use crate::api::error::{ApiError, Result};
use crate::api::extract::{ConditionalHeaders, LimitedBytes, NamePath, PathParams};
use crate::api::openapi::{Media, Operation};
use crate::api::response::{self, ETag, TEXT};
use crate::api::route_table::RouteTable;
use crate::service::certificates::{Ssh, X509};
use crate::service::revocation::{CrlSelector, OcspResponse, OcspValidity, PublishedFile};
use crate::service::{self, Service};
use crate::spec::Instant;
use crate::store::Kind;

const CERTIFICATE: &str = "application/pkix-cert";
const CRL: &str = "application/pkix-crl";
const KRL: &str = "application/octet-stream";
const OCSP_REQUEST: &str = "application/ocsp-request";
const OCSP_RESPONSE: &str = "application/ocsp-response";
const MAX_OCSP_REQUEST_BYTES: usize = 16 * 1024;

pub fn register_routes(routes: &mut RouteTable) {
    let roots = create_file_operation::<X509>("ca.pem", "get_x509_roots", Media::file(TEXT, PEM));
    routes.add(roots.summary("Download the trusted roots"), get_trust_anchors::<X509>);
    let chain = create_file_operation::<X509>("chain.pem", "get_x509_issuer_chain", Media::file(TEXT, PEM));
    routes.add(chain.summary("Download the issuer's intermediates"), get_chain);
    let active_crl = create_file_operation::<X509>("crl", "get_crl", Media::file(CRL, DER));
    routes.add(active_crl.allow_plaintext().summary("Download the CRL of the active key"), get_active_crl);
    let all_crls = create_file_operation::<X509>("crl.pem", "get_crl_pem", Media::file(TEXT, CRL_PEM));
    routes.add(all_crls.allow_plaintext().summary("Download the CRLs of all trusted keys"), get_all_crls);
    let key_crl = create_file_operation::<X509>("keys/{id}/crl", "get_key_crl", Media::file(CRL, DER));
    routes.add(key_crl.allow_plaintext().summary("Download the CRL of one key"), get_key_crl);
    let certificate =
        create_file_operation::<X509>("keys/{id}/cert.der", "get_key_certificate", Media::file(CERTIFICATE, DER));
    routes.add(
        certificate.allow_plaintext().summary("Download the certificate of one key of an intermediate"),
        get_key_certificate,
    );

    let describe_ocsp = |operation: Operation| {
        let description = "An OCSP response. A nonce in the request is echoed.";
        operation.tag("x509_issuers").public().allow_plaintext().response(
            StatusCode::OK,
            description,
            Media::file(OCSP_RESPONSE, DER),
        )
    };
    let post = Operation::post("/v1/x509/issuers/{name}/ocsp", "post_ocsp")
        .summary("Send an OCSP request")
        .allow_trailing_slash()
        .request_body(Media::file(OCSP_REQUEST, DER), Required::True);
    routes.add(describe_ocsp(post), post_ocsp);
    // Clients do not always escape the slashes of the base64 request (RFC 6960 appendix A.1).
    let get = Operation::get("/v1/x509/issuers/{name}/ocsp/{request}", "get_ocsp")
        .summary("Send an OCSP request in the path, in base64")
        .wildcard("request");
    routes.add(describe_ocsp(get), get_ocsp);

    let public_keys = create_file_operation::<Ssh>("ca.pub", "get_ssh_ca", Media::file(TEXT, SSH_PUBLIC_KEY));
    routes.add(public_keys.summary("Download the trusted public keys"), get_trust_anchors::<Ssh>);
    let krl = create_file_operation::<Ssh>("krl", "get_krl", Media::file(KRL, "(binary)"));
    routes.add(krl.summary("Download the KRL, for sshd's `RevokedKeys`"), get_krl);
}

fn create_file_operation<K: ApiKind>(file_path: &str, id: &str, media: Media) -> Operation {
    Operation::get(format!("/v1/{}/issuers/{{name}}/{file_path}", K::PATH_SEGMENT), id)
        .tag(format!("{}_issuers", K::PATH_SEGMENT))
        .public()
        .conditional()
        .response(StatusCode::OK, "The file.", media)
        .error(StatusCode::CONFLICT)
}

async fn get_trust_anchors<K: ApiKind>(
    State(service): State<Arc<Service>>,
    name: Result<NamePath>,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    let snapshot = service.issuer_registry.load_current().await?;
    let issuer = snapshot.require(K::KIND, &name?.0)?;
    // Without an active key the file would be empty, and a client that installed it would trust nothing.
    issuer.active_key()?;
    create_file_response(TEXT, Vec::from(issuer.trust_anchors.as_bytes()).into(), &conditions)
}

async fn get_chain(
    State(service): State<Arc<Service>>,
    name: Result<NamePath>,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    let snapshot = service.issuer_registry.load_current().await?;
    let key = snapshot.require(Kind::X509, &name?.0)?.active_key()?;
    create_file_response(TEXT, Vec::from(key.chain_pem().as_bytes()).into(), &conditions)
}

async fn get_active_crl(
    State(service): State<Arc<Service>>,
    NamePath(name): NamePath,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    create_file_response(CRL, service.publisher.get_crl(&name, CrlSelector::ActiveKey).await?, &conditions)
}

async fn get_all_crls(
    State(service): State<Arc<Service>>,
    NamePath(name): NamePath,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    create_file_response(TEXT, service.publisher.get_crl(&name, CrlSelector::AllTrustedKeys).await?, &conditions)
}

async fn get_key_crl(
    State(service): State<Arc<Service>>,
    NamePath(name): NamePath,
    path: PathParams,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    create_file_response(CRL, service.publisher.get_crl(&name, CrlSelector::Key(path.get("id")?)).await?, &conditions)
}

async fn get_key_certificate(
    State(service): State<Arc<Service>>,
    NamePath(name): NamePath,
    path: PathParams,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    let snapshot = service.issuer_registry.load_current().await?;
    let key = snapshot.require(Kind::X509, &name)?.require_key(path.get("id")?)?;
    if key.is_trust_anchor() {
        return Err(ApiError::TrustAnchorRequested);
    }
    let certificate = key.certificate().ok_or(service::Error::IssuerNotCertified { issuer: name })?;
    create_file_response(CERTIFICATE, certificate.der().to_vec().into(), &conditions)
}

async fn get_krl(
    State(service): State<Arc<Service>>,
    NamePath(name): NamePath,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    create_file_response(KRL, service.publisher.get_krl(&name).await?, &conditions)
}

async fn post_ocsp(
    State(service): State<Arc<Service>>,
    name: Result<NamePath>,
    body: LimitedBytes<MAX_OCSP_REQUEST_BYTES>,
) -> Result<Response> {
    create_ocsp_response(service.publisher.respond_to_ocsp(&name?.0, &body.bytes).await?)
}

async fn get_ocsp(State(service): State<Arc<Service>>, name: Result<NamePath>, path: PathParams) -> Result<Response> {
    let encoded = path.get("request")?.trim_start_matches('/');
    // A final slash is either a base64 digit or a trailing slash, and only one of the two has a valid length.
    let decoded = BASE64_STANDARD
        .decode(encoded)
        .or_else(|_| BASE64_STANDARD.decode(encoded.strip_suffix('/').unwrap_or_default()));
    // Invalid base64 becomes an empty request, whose response is the OCSP status `malformedRequest`.
    create_ocsp_response(service.publisher.respond_to_ocsp(&name?.0, &decoded.unwrap_or_default()).await?)
}

/// Adds the caching headers of RFC 5019 section 6.2 if the response can be cached.
fn create_ocsp_response(OcspResponse { der, validity }: OcspResponse) -> Result<Response> {
    let mut response = response::from_bytes(OCSP_RESPONSE, der.clone());
    if let Some(OcspValidity { this_update, next_update, max_age_seconds }) = validity {
        ETag::from_body(&der).add_to_response(&mut response);
        for (name, value) in [
            (CACHE_CONTROL, format!("max-age={max_age_seconds}, public, no-transform, must-revalidate")),
            (LAST_MODIFIED, format_http_date(this_update)?),
            (EXPIRES, format_http_date(next_update)?),
        ] {
            response.headers_mut().insert(name, HeaderValue::try_from(value).map_err(ApiError::internal)?);
        }
    }
    Ok(response)
}

fn format_http_date(instant: Instant) -> Result<String> {
    let timestamp = jiff::Timestamp::from_second(instant.unix()).map_err(ApiError::internal)?;
    jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&timestamp).map_err(ApiError::internal)
}

fn create_file_response(
    content_type: &'static str,
    file: PublishedFile,
    conditions: &ConditionalHeaders,
) -> Result<Response> {
    conditions.create_response(content_type, file.content, ETag::from_digest(&file.digest))
}
