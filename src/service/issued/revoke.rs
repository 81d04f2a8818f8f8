//! Adds revocations and their events to a write.

use super::record::IssuedIdentity;
use crate::auth::Caller;
use crate::service::error::Result;
use crate::service::event::{Event, EventAction, EventKind};
use crate::spec::{Duration, RevocationReason};
use crate::store::{IssuedCertificate, Kind, Revocation, RevocationRow, Write};

/// How long CRLs and KRLs list a certificate after it expires or is revoked, whichever is later.
pub const REVOCATION_LISTED_AFTER_EXPIRY: Duration = Duration::days(7);

/// An existing revocation keeps its reason, unless the new reason is `key_compromise`. Imports cannot be revoked.
pub fn needs_revocation(issued: &IssuedCertificate, reason: RevocationReason) -> bool {
    let is_upgraded = |existing: Revocation| reason == RevocationReason::KeyCompromise && existing.reason != reason;
    issued.row.serial.is_some() && issued.revocation.is_none_or(is_upgraded)
}

pub fn add_revocations(
    write: &mut Write,
    caller: &Caller,
    kind: Kind,
    certificates: &[IssuedCertificate],
    revocation: Revocation,
) -> Result<()> {
    let mut rows = Vec::new();
    for issued in certificates.iter().filter(|issued| needs_revocation(issued, revocation.reason)) {
        let IssuedIdentity { serial, subject_issuer, .. } = IssuedIdentity::decode(issued)?;
        let (event_kind, generation) = match subject_issuer {
            Some(_) => (EventKind::for_issuer(kind), None),
            None => (EventKind::for_certificate(kind), Some(issued.row.generation)),
        };
        let event = Event { serial: Some(serial), generation, ..Event::new(caller, event_kind, EventAction::Revoked) };
        if let Some(name) = subject_issuer.as_ref().or(issued.row.name.as_ref()) {
            let event = event.with_reasons(&[revocation.reason]);
            write.events.push(event.to_row(revocation.revoked_at, name, issued.row.policy.as_ref())?);
        }
        rows.extend(RevocationRow::new(issued, revocation));
    }
    write.revoke_certificates(kind, revocation.reason, rows);
    Ok(())
}
