//! Downloads of a certificate, its chain and its private key as files.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa::openapi::Required;
use zeroize::Zeroizing;

use super::examples::{DER, PEM, SSH_CERTIFICATE, SSH_PUBLIC_KEY};
use super::types::ApiKind;
use crate::api::error::Result;
use crate::api::extract::{AuthenticatedLookup, ConditionalHeaders, JsonBody, NamePath, QueryParams};
use crate::api::openapi::{Media, Operation, Parameter, ParameterType};
use crate::api::response::{self, ETag, TEXT};
use crate::api::route_table::RouteTable;
use crate::keys::Pkcs12Encryption;
use crate::service::Service;
use crate::service::certificates::{FileRequest, Ssh, SshFile, X509, X509File};
use crate::spec::{Digest, FieldErrors, FieldReader, validate_text};
use crate::store::CertificateLookup;

const PKIX_CERT: &str = "application/pkix-cert";
const PKCS12: &str = "application/x-pkcs12";
const PRIVATE_KEY: &str = "(a private key)";
const MAX_PASSWORD_LENGTH: usize = 1024;

const GENERATION: Parameter = Parameter::new("generation", ParameterType::PositiveInteger { max: None })
    .description("Return 409 unless this is the current generation, so that separately downloaded files match.");

#[derive(ToSchema)]
struct Pkcs12Request {
    #[schema(value_type = String)]
    password: Zeroizing<String>,
    /// Use 3DES and SHA-1, for software that does not support AES.
    #[schema(required = false)]
    legacy: bool,
}

impl Pkcs12Request {
    fn parse(body: &Value) -> Result<Self> {
        let request = FieldErrors::collect(|errors| {
            let fields = FieldReader::open(body, "", &["password", "legacy"], errors);
            fields.require("password", "it encrypts the private key in the file");
            let legacy = fields.read_bool("legacy").unwrap_or(false);
            let password = fields.parse_with("password", |text| validate_text(text, MAX_PASSWORD_LENGTH))?;
            Some(Self { password: Zeroizing::new(password.into()), legacy })
        });
        Ok(request?)
    }
}

pub fn register_routes(routes: &mut RouteTable) {
    for (file_name, file, contents, example) in [
        ("cert.pem", X509File::Cert, "the certificate", PEM),
        ("cert.der", X509File::CertDer, "the certificate in DER", DER),
        ("chain.pem", X509File::Chain, "the intermediates", PEM),
        ("fullchain.pem", X509File::FullChain, "the certificate and the intermediates", PEM),
        ("ca.pem", X509File::Ca, "the trusted roots", PEM),
        ("key.pem", X509File::Key, "the private key", PRIVATE_KEY),
        ("bundle.pem", X509File::Bundle, "the private key, the certificate and the intermediates", PRIVATE_KEY),
    ] {
        let operation =
            create_file_operation::<X509>(file_name, contents, Media::file(get_content_type(file), example));
        routes.add(operation, move |state, authenticated, name, query, method, conditions| {
            get_x509_file(file, state, authenticated, name, query, method, conditions)
        });
    }
    for (file_name, file, contents, example) in [
        ("cert.pub", SshFile::Cert, "the certificate", SSH_CERTIFICATE),
        ("key", SshFile::Key, "the private key", PRIVATE_KEY),
        ("key.pub", SshFile::PublicKey, "the public key", SSH_PUBLIC_KEY),
    ] {
        let operation = create_file_operation::<Ssh>(file_name, contents, Media::file(TEXT, example));
        routes.add(operation, move |state, authenticated, name, query, method, conditions| {
            get_ssh_file(file, state, authenticated, name, query, method, conditions)
        });
    }
    let body = Media::json(routes.schemas.register::<Pkcs12Request>(), json!({"password": "a long passphrase"}));
    let operation = Operation::post("/v1/x509/certificates/{name}/pkcs12", "export_pkcs12")
        .tag("x509_certificates")
        .summary("Export the private key and the certificate chain as PKCS#12")
        .query(&[GENERATION])
        .request_body(body, Required::True)
        .response(StatusCode::OK, "The file.", Media::file(PKCS12, DER))
        .error(StatusCode::CONFLICT);
    routes.add(operation, export_pkcs12);
}

fn create_file_operation<K: ApiKind>(file_name: &str, contents: &str, media: Media) -> Operation {
    let kind = K::PATH_SEGMENT;
    let id = format!("get_{kind}_{}", file_name.replace('.', "_"));
    Operation::get(format!("/v1/{kind}/certificates/{{name}}/{file_name}"), id)
        .tag(format!("{kind}_certificates"))
        .summary(format!("Download {contents}"))
        .query(&[GENERATION])
        .conditional()
        .response(StatusCode::OK, "The file.", media)
        .error(StatusCode::CONFLICT)
}

async fn get_x509_file(
    file: X509File,
    State(service): State<Arc<Service>>,
    AuthenticatedLookup { context, lookup, .. }: AuthenticatedLookup<X509>,
    name: Result<NamePath>,
    query: QueryParams,
    method: Method,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    let request = parse_file_request(name, lookup, &query)?;
    let content = service
        .exporter
        .export_x509_file(&context, file, request, |digest| will_send(digest, &method, &conditions))
        .await?;
    create_file_response(get_content_type(file), content, &conditions)
}

async fn get_ssh_file(
    file: SshFile,
    State(service): State<Arc<Service>>,
    AuthenticatedLookup { context, lookup, .. }: AuthenticatedLookup<Ssh>,
    name: Result<NamePath>,
    query: QueryParams,
    method: Method,
    conditions: ConditionalHeaders,
) -> Result<Response> {
    let request = parse_file_request(name, lookup, &query)?;
    let content = service
        .exporter
        .export_ssh_file(&context, file, request, |digest| will_send(digest, &method, &conditions))
        .await?;
    create_file_response(TEXT, content, &conditions)
}

async fn export_pkcs12(
    State(service): State<Arc<Service>>,
    AuthenticatedLookup { context, lookup, .. }: AuthenticatedLookup<X509>,
    name: Result<NamePath>,
    query: QueryParams,
    body: JsonBody,
) -> Result<Response> {
    let Pkcs12Request { password, legacy } = Pkcs12Request::parse(&body.value)?;
    let request = parse_file_request(name, lookup, &query)?;
    let encryption = if legacy { Pkcs12Encryption::Legacy } else { Pkcs12Encryption::Aes };
    let content = service.exporter.export_pkcs12(&context, request, password, encryption).await?;
    Ok(response::from_bytes(PKCS12, Bytes::from_owner(content)))
}

/// An invalid `generation` is reported before an invalid `name`.
fn parse_file_request(name: Result<NamePath>, lookup: CertificateLookup, query: &QueryParams) -> Result<FileRequest> {
    let generation = query.parse_positive_integer(&GENERATION)?;
    Ok(FileRequest { name: name?.0, lookup, generation })
}

fn get_content_type(file: X509File) -> &'static str {
    if file == X509File::CertDer { PKIX_CERT } else { TEXT }
}

/// Returns true if the response will contain the content with this `digest`. Otherwise no key download is recorded.
fn will_send(digest: &Digest, method: &Method, conditions: &ConditionalHeaders) -> bool {
    method != Method::HEAD && conditions.is_satisfied_by(Some(&ETag::from_digest(digest)))
}

fn create_file_response(
    content_type: &'static str,
    content: Zeroizing<Vec<u8>>,
    conditions: &ConditionalHeaders,
) -> Result<Response> {
    let etag = ETag::from_body(&content);
    conditions.create_response(content_type, Bytes::from_owner(content), etag)
}
