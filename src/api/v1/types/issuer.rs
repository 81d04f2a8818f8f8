//! Response bodies of issuers.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::envelope::{Detail, ToStatusResponse};
use crate::pki::x509::certificate_to_pem;
use crate::service::format_serial;
use crate::service::issuers::{self, IssuerState, KeyState};
use crate::spec::Instant;
use crate::store::Kind;

/// The certificate and the dates belong to the active key; an SSH issuer has neither. Lists omit all PEM text.
#[derive(Serialize, ToSchema)]
pub struct IssuerStatus<'a> {
    state: IssuerState,
    #[schema(required)]
    serial: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    not_before: Option<Instant>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    not_after: Option<Instant>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    renew_at: Option<Instant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    certificate: Option<String>,
    /// The intermediates to serve with this issuer's leaves, starting with the issuer's certificate. Empty for a root.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    chain: Option<&'a str>,
    /// The trust anchors: root certificates in PEM, or SSH public keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    ca: Option<&'a str>,
    /// With `external`: the CSR for the offline root to sign.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    csr: Option<&'a str>,
    keys: Vec<IssuerKey<'a>>,
    #[schema(value_type = BTreeMap<String, Value>)]
    normalized: &'a Value,
    warnings: &'a [String],
}

#[derive(Serialize, ToSchema)]
pub struct IssuerKey<'a> {
    id: &'a str,
    version: u32,
    state: KeyState,
    /// When a pending key becomes active.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    activate_at: Option<Instant>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    not_after: Option<Instant>,
    /// The number of unexpired, unrevoked certificates signed by this key, including replaced ones. Omitted in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    live_certificates: Option<i64>,
}

impl ToStatusResponse for issuers::IssuerStatus {
    type Response<'a> = IssuerStatus<'a>;

    fn to_response<'a>(&'a self, detail: Detail) -> IssuerStatus<'a> {
        let is_full = detail == Detail::Full;
        let certificate = self.active_key.as_ref().and_then(|key| key.certificate());
        let to_key_response = |key: &'a issuers::KeyStatus| IssuerKey {
            id: &key.id,
            version: key.version,
            state: key.state,
            activate_at: key.activate_at,
            not_after: key.not_after,
            live_certificates: key.live_certificates,
        };
        IssuerStatus {
            state: self.state,
            serial: certificate.map(|certificate| format_serial(Kind::X509, certificate.serial())),
            not_before: self.validity.and_then(|validity| validity.period.not_before),
            not_after: self.validity.and_then(|validity| validity.period.not_after),
            renew_at: self.renew_at,
            certificate: certificate.filter(|_| is_full).map(|certificate| certificate_to_pem(certificate.der())),
            chain: self.active_key.as_ref().filter(|_| is_full && certificate.is_some()).map(|key| &**key.chain_pem()),
            ca: is_full.then_some(&self.ca),
            csr: self.csr.as_deref().filter(|_| is_full),
            keys: self.keys.iter().map(to_key_response).collect(),
            normalized: &self.normalized,
            warnings: &self.warnings,
        }
    }

    fn to_response_without_counters(&self) -> Option<IssuerStatus<'_>> {
        let mut response = self.to_response(Detail::Full);
        response.keys.iter_mut().for_each(|key| key.live_certificates = None);
        Some(response)
    }
}
