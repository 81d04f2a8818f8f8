//! A parsed issuer PUT.

use super::record::IssuerId;
use crate::keys::{PrivateKey, QueuePolicy, SigningPool};
use crate::pki::x509::CertificateBundle;
use crate::service::error::Result;
use crate::service::import::{ImportedMaterial, parse_import};
use crate::service::put::{PutRequest, ReissueMode};
use crate::spec::{IssuerSpec, Origin, ParsedEnvelope, ParsedIssuer, RawSpec};
use crate::store::Kind;

pub struct IssuerRequest {
    pub id: IssuerId,
    pub raw: RawSpec,
    /// Its subject is empty if the request omits it. `identity::resolve_spec` supplies the omitted values.
    pub spec: IssuerSpec,
    pub has_algorithm: bool,
    pub certificates: Option<CertificateBundle>,
    pub key: Option<PrivateKey>,
    pub reissue: ReissueMode,
    pub built_in: bool,
}

impl IssuerRequest {
    pub async fn parse<S>(pool: &SigningPool, kind: Kind, request: &PutRequest<'_, S>) -> Result<Self> {
        let ParsedEnvelope { envelope, spec: ParsedIssuer { spec, has_algorithm, certificate_pem } } = request
            .parse_envelope(|envelope, errors| {
                let parsed = match kind {
                    Kind::X509 => IssuerSpec::parse_x509(&envelope.raw.spec, errors),
                    Kind::Ssh => IssuerSpec::parse_ssh(&envelope.raw.spec, errors),
                };
                if parsed.spec.origin != Origin::Imported {
                    envelope.secrets.reject_if_present(errors);
                } else if kind == Kind::Ssh && envelope.secrets.pkcs12.is_some() {
                    errors.add("secrets.pkcs12", "is only for X.509: an SSH issuer accepts `secrets.private_key`");
                }
                Some(parsed)
            })?;
        let ImportedMaterial { certificates, key } =
            parse_import(pool, &QueuePolicy::Wait, certificate_pem, &envelope.secrets).await?;
        let id = IssuerId::new(kind, request.name);
        Ok(Self {
            id,
            raw: envelope.raw,
            spec,
            has_algorithm,
            certificates,
            key,
            reissue: request.reissue,
            built_in: false,
        })
    }
}
