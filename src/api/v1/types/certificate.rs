//! Response bodies of certificates.

use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::envelope::{Detail, ToStatusResponse};
use crate::api::schema;
use crate::service::certificates::{self, CertificateKind};
use crate::spec::{Change, Digest, Instant, Name, NormalizedSpec, Reason, RevocationReason, State};
use crate::store;

/// The fields of a certificate that the server computes.
#[derive(Serialize, ToSchema)]
pub struct CertificateStatus<'a> {
    /// The number of certificates issued under this name. It is never reset, not even by DELETE.
    generation: i64,
    state: State,
    /// Lower-case hex for X.509, decimal for SSH.
    serial: &'a str,
    /// The SHA-256 digest of the certificate, in hex.
    #[schema(value_type = String)]
    fingerprint: Digest,
    /// Null for SSH's `always`.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    not_before: Option<Instant>,
    /// Null for SSH's `forever`.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    not_after: Option<Instant>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    renew_at: Option<Instant>,
    /// The id of the issuer key that signed the certificate. Null for an imported certificate.
    #[schema(required)]
    issuer_key: Option<&'a str>,
    /// PEM, or for SSH the line of a `-cert.pub` file. Omitted in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    certificate: Option<String>,
    /// X.509 only: the intermediates, in PEM. Omitted in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    chain: Option<&'a str>,
    /// The trust anchors: root certificates in PEM, or the SSH issuer's public keys. Omitted in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    ca: Option<&'a str>,
    /// The normalized spec, with all defaults applied.
    #[schema(value_type = BTreeMap<String, Value>)]
    normalized: AnyNormalizedSpec<'a>,
    warnings: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    revocation: Option<Revocation>,
    /// The error of the last automatic renewal. A successful renewal clears it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    renewal_error: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
pub struct Revocation {
    reason: RevocationReason,
    #[schema(value_type = String, format = DateTime)]
    revoked_at: Instant,
}

impl From<store::Revocation> for Revocation {
    fn from(store::Revocation { reason, revoked_at }: store::Revocation) -> Self {
        Self { reason, revoked_at }
    }
}

/// The normalized spec of either kind, so that both kinds share one schema.
pub enum AnyNormalizedSpec<'a> {
    X509(&'a NormalizedSpec<crate::spec::x509::Profile>),
    Ssh(&'a NormalizedSpec<crate::spec::ssh::Profile>),
}

impl Serialize for AnyNormalizedSpec<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::X509(normalized) => normalized.view().serialize(serializer),
            Self::Ssh(normalized) => normalized.view().serialize(serializer),
        }
    }
}

/// How a certificate kind appears in the API.
pub trait ApiKind: CertificateKind {
    /// The kind's name in paths, operation ids and tags.
    const PATH_SEGMENT: &str;
    const DISPLAY_NAME: &str;

    fn wrap_normalized(normalized: &NormalizedSpec<Self::Profile>) -> AnyNormalizedSpec<'_>;
}

impl ApiKind for certificates::X509 {
    const PATH_SEGMENT: &str = "x509";
    const DISPLAY_NAME: &str = "X.509";

    fn wrap_normalized(normalized: &NormalizedSpec<Self::Profile>) -> AnyNormalizedSpec<'_> {
        AnyNormalizedSpec::X509(normalized)
    }
}

impl ApiKind for certificates::Ssh {
    const PATH_SEGMENT: &str = "ssh";
    const DISPLAY_NAME: &str = "SSH";

    fn wrap_normalized(normalized: &NormalizedSpec<Self::Profile>) -> AnyNormalizedSpec<'_> {
        AnyNormalizedSpec::Ssh(normalized)
    }
}

impl<K: ApiKind> ToStatusResponse for certificates::CertificateStatus<K> {
    type Response<'a> = CertificateStatus<'a>;

    fn to_response(&self, detail: Detail) -> CertificateStatus<'_> {
        let is_full = detail == Detail::Full;
        CertificateStatus {
            generation: self.generation,
            state: self.state,
            serial: &self.serial,
            fingerprint: Digest::of(&self.certificate),
            not_before: self.validity.not_before,
            not_after: self.validity.not_after,
            renew_at: self.renew_at,
            issuer_key: self.issuer_key.as_deref(),
            certificate: is_full.then(|| K::format_certificate(&self.certificate)),
            chain: (is_full && K::KIND == store::Kind::X509).then_some(&self.chain),
            ca: is_full.then_some(&self.ca),
            normalized: K::wrap_normalized(&self.normalized),
            warnings: &self.warnings,
            revocation: self.revocation.map(Into::into),
            renewal_error: self.renewal_error.as_deref(),
        }
    }
}

/// A certificate that is or was stored under a name.
#[derive(Serialize, ToSchema)]
pub struct Generation<'a> {
    /// For the certificate of an intermediate CA, this is the issuer's name and `generation` is 0.
    #[schema(value_type = String)]
    name: Option<&'a Name>,
    generation: i64,
    serial: &'a str,
    #[schema(value_type = String)]
    fingerprint: Digest,
    /// Null for an imported certificate.
    #[schema(value_type = Option<String>, required)]
    issuer: Option<&'a Name>,
    #[schema(required)]
    issuer_key: Option<&'a str>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    not_before: Option<Instant>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    not_after: Option<Instant>,
    #[schema(value_type = String, format = DateTime)]
    issued_at: Instant,
    actor: &'a str,
    /// Why this generation replaced the previous one.
    reasons: &'a [Reason],
    #[schema(value_type = Vec<schema::Change>)]
    diff: &'a [Change],
    #[schema(value_type = BTreeMap<String, Value>)]
    normalized: AnyNormalizedSpec<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    revocation: Option<Revocation>,
    /// Returned only by a lookup by serial.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    certificate: Option<String>,
}

impl<'a> Generation<'a> {
    pub fn new<K: ApiKind>(generation: &'a certificates::Generation<K>, detail: Detail) -> Self {
        Self {
            name: generation.name.as_ref(),
            generation: generation.generation,
            serial: &generation.serial,
            fingerprint: Digest::of(&generation.certificate),
            issuer: generation.normalized.issuance().map(|issuance| &issuance.issuer),
            issuer_key: generation.issuer_key.as_deref(),
            not_before: generation.validity.not_before,
            not_after: generation.validity.not_after,
            issued_at: generation.issued_at,
            actor: &generation.actor,
            reasons: &generation.reasons,
            diff: &generation.diff,
            normalized: K::wrap_normalized(&generation.normalized),
            revocation: generation.revocation.map(Into::into),
            certificate: (detail == Detail::Full).then(|| K::format_certificate(&generation.certificate)),
        }
    }
}
