//! The `issued` table: every generation of every certificate.

use crate::spec::{Instant, Name, RevocationReason};
use crate::store::error::Result;
use crate::store::kind::Kind;
use crate::store::sql::{NEVER, Row, Value, encode_expiry, values};

#[derive(Clone)]
pub struct IssuedRow {
    pub kind: Kind,
    /// `serial` and `issuer_key` are both `None` for an imported certificate.
    pub serial: Option<Vec<u8>>,
    pub issuer_key: Option<String>,
    /// `None` for the certificate of an intermediate CA.
    pub name: Option<Name>,
    pub generation: i64,
    pub policy: Option<Name>,
    /// The first 64 bits of the id of the certified key.
    pub key_hash: i64,
    pub not_after: Option<Instant>,
    pub record: String,
    pub certificate: Vec<u8>,
}

impl IssuedRow {
    pub(in crate::store) const INSERT: &str = "
        INSERT INTO issued (id, kind, serial, issuer_key, name, generation, policy, key_hash, not_after, record,
                            certificate) ?";

    pub(in crate::store) fn to_values(&self, id: i64) -> Vec<Value> {
        values![
            id,
            self.kind,
            self.serial.as_ref(),
            self.issuer_key.as_ref(),
            self.name.as_ref(),
            self.generation,
            self.policy.as_ref(),
            self.key_hash,
            encode_expiry(self.not_after),
            &self.record,
            &self.certificate,
        ]
    }
}

/// A stored [`IssuedRow`] with its id and revocation status.
#[derive(Clone)]
pub struct IssuedCertificate {
    pub id: i64,
    pub row: IssuedRow,
    pub revocation: Option<Revocation>,
}

impl IssuedCertificate {
    pub(in crate::store) const SELECT: &str = "
        SELECT i.id, i.kind, i.serial, i.issuer_key, i.name, i.generation, i.policy, i.key_hash, i.not_after, i.record,
               i.certificate, r.revoked_at, r.reason
        FROM issued i LEFT JOIN revocations r ON r.issued_id = i.id ";

    pub(in crate::store) fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.read()?,
            row: IssuedRow {
                kind: if row.read::<i64>()? == Kind::Ssh as i64 { Kind::Ssh } else { Kind::X509 },
                serial: row.read()?,
                issuer_key: row.read()?,
                name: row.parse_nullable()?,
                generation: row.read()?,
                policy: row.parse_nullable()?,
                key_hash: row.read()?,
                not_after: Some(row.read()?).filter(|expiry| *expiry != NEVER).map(Instant::from_unix),
                record: row.read()?,
                certificate: row.read()?,
            },
            revocation: Revocation::from_row(row)?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revocation {
    pub revoked_at: Instant,
    pub reason: RevocationReason,
}

impl Revocation {
    /// Returns `None` if the columns are null, as in an outer join for a certificate that is not revoked.
    pub(in crate::store) fn from_row(row: &mut Row) -> Result<Option<Self>> {
        let (revoked_at, reason) = (row.read::<Option<i64>>()?.map(Instant::from_unix), row.parse_nullable()?);
        Ok(revoked_at.zip(reason).map(|(revoked_at, reason)| Self { revoked_at, reason }))
    }
}
