//! One generation of a certificate, as history and lookups by serial show it.

use super::kind::CertificateKind;
use crate::auth::Caller;
use crate::service::error::Result;
use crate::service::issued::IssuedRecord;
use crate::service::record;
use crate::spec::{Change, Instant, Name, NormalizedSpec, Reason, ValidityPeriod};
use crate::store::{IssuedCertificate, Revocation};

pub struct Generation<K: CertificateKind> {
    /// For an intermediate CA certificate, the issuer's name; `generation` is then 0.
    pub name: Option<Name>,
    pub generation: i64,
    pub serial: String,
    pub issuer_key: Option<String>,
    pub validity: ValidityPeriod,
    pub issued_at: Instant,
    pub actor: String,
    pub reasons: Vec<Reason>,
    pub diff: Vec<Change>,
    pub normalized: NormalizedSpec<K::Profile>,
    pub revocation: Option<Revocation>,
    pub certificate: Vec<u8>,
}

impl<K: CertificateKind> Generation<K> {
    /// Omits the actor and the diff if they belong to a tenant that `caller` cannot access, as after a transfer.
    pub(super) fn decode_for(
        caller: &Caller,
        IssuedCertificate { row, revocation, .. }: IssuedCertificate,
    ) -> Result<Self> {
        let mut record: IssuedRecord<K::Profile> = record::decode(&row.record)?;
        let name = row.name.or(record.subject_issuer);
        let can_access =
            |policy: Option<&Name>| caller.can_access(name.as_ref().map_or("", Name::as_str), policy.map(Name::as_str));
        let actor =
            if can_access(record.normalized.settings.policy.as_ref()) { record.actor } else { "unknown".into() };
        let predecessor = record.predecessor.filter(|predecessor| can_access(predecessor.policy.as_ref()));
        record.normalized.settings.policy = row.policy;
        Ok(Self {
            name,
            generation: row.generation,
            serial: record.serial,
            issuer_key: record.issuer_key,
            validity: record.validity.period,
            issued_at: record.issued_at,
            actor,
            reasons: record.reasons,
            diff: predecessor.map(|predecessor| predecessor.diff).unwrap_or_default(),
            normalized: record.normalized,
            revocation,
            certificate: row.certificate,
        })
    }
}
