//! The `revocations` table, which contains everything that a CRL or KRL entry needs.

use super::issued::{IssuedCertificate, Revocation};
use crate::spec::{Instant, Name};
use crate::store::sql::{Value, encode_expiry, values};

pub struct RevocationRow {
    pub(in crate::store) issued_id: i64,
    pub(in crate::store) name: Option<Name>,
    issuer_key: String,
    serial: Vec<u8>,
    not_after: Option<Instant>,
    revocation: Revocation,
}

impl RevocationRow {
    /// A repeated revocation updates `reason` and keeps the original `revoked_at`.
    pub(in crate::store) const UPSERT: &str = "
        INSERT INTO revocations (issued_id, issuer_key, sequence, serial, not_after, revoked_at, reason) ?
        ON CONFLICT (issued_id) DO UPDATE SET sequence = excluded.sequence, reason = excluded.reason";

    /// Returns `None` for an imported certificate, which only its own CA can revoke.
    pub fn new(issued: &IssuedCertificate, revocation: Revocation) -> Option<Self> {
        let IssuedCertificate { id, row, .. } = issued;
        let (issuer_key, serial) = (row.issuer_key.clone()?, row.serial.clone()?);
        Some(Self { issued_id: *id, name: row.name.clone(), issuer_key, serial, not_after: row.not_after, revocation })
    }

    pub(in crate::store) fn to_values(&self, sequence: i64) -> Vec<Value> {
        let Revocation { revoked_at, reason } = self.revocation;
        let not_after = encode_expiry(self.not_after);
        values![self.issued_id, &self.issuer_key, sequence, &self.serial, not_after, revoked_at, reason.as_str()]
    }
}
