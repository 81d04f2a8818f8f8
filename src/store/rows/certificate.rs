//! The `certificates` table: one row per name, which points to the current generation and is replaced by
//! compare-and-swap on its revision.

use super::epochs::Epochs;
use super::issued::Revocation;
use crate::spec::{Instant, Name};
use crate::store::error::Result;
use crate::store::kind::Kind;
use crate::store::sql::{Row, Value, encode_expiry, values};

/// A certificate row and the epochs, read from one snapshot.
#[derive(Clone, Default)]
pub struct CertificateLookup {
    pub epochs: Epochs,
    pub row: CertificateRow,
}

/// The default value represents a name that was never used.
#[derive(Clone, Default)]
pub struct CertificateRow {
    pub revision: i64,
    pub generation: i64,
    /// `None` if the name was deleted or never used.
    pub current: Option<StoredVersion>,
}

/// The current generation of a name as it is read: joined with `issued` and `revocations`.
#[derive(Clone)]
pub struct StoredVersion {
    pub issued_id: i64,
    pub record: String,
    pub encrypted_key: Option<Vec<u8>>,
    pub issued_record: String,
    pub certificate: Vec<u8>,
    pub revocation: Option<Revocation>,
}

impl CertificateRow {
    pub(in crate::store) fn from_row(row: &mut Row) -> Result<Self> {
        let (revision, generation) = (row.read()?, row.read()?);
        let current = match row.read()? {
            None => None,
            Some(issued_id) => Some(StoredVersion {
                issued_id,
                record: row.read()?,
                encrypted_key: row.read()?,
                issued_record: row.read()?,
                certificate: row.read()?,
                revocation: Revocation::from_row(row)?,
            }),
        };
        Ok(Self { revision, generation, current })
    }
}

pub struct CertificateWrite {
    pub kind: Kind,
    pub name: Name,
    /// The revision that was read, or 0 for a new name. The write conflicts if the row has another revision.
    pub expected_revision: i64,
    pub generation: i64,
    /// `None` deletes the certificate.
    pub current: Option<CurrentVersion>,
    pub tags_added: Vec<String>,
    pub tags_removed: Vec<String>,
}

/// The current generation of a name as it is written, including the indexed columns.
pub struct CurrentVersion {
    /// `None` refers to the first [`IssuedRow`](super::IssuedRow) of the same write.
    pub issued_id: Option<i64>,
    pub policy: Option<Name>,
    /// True if an existing certificate moves to `policy` without a reissue.
    pub changes_policy: bool,
    pub issuer: Option<Name>,
    pub not_after: Option<Instant>,
    pub renew_at: Option<Instant>,
    pub revoked: bool,
    pub schedule: Option<RenewalSchedule>,
    pub record: String,
    pub encrypted_key: Option<Vec<u8>>,
}

/// The renewer checks a certificate at `check_at`, or as soon as its issuer's stamp differs from `issuer_stamp`, or
/// as soon as `scheduled_at` turns out to be in the future.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RenewalSchedule {
    pub check_at: Option<Instant>,
    pub scheduled_at: Instant,
    pub issuer_stamp: i64,
}

impl CertificateWrite {
    pub(in crate::store) const UPSERT: &str = "
        INSERT INTO certificates (kind, name, revision, generation, issued_id, policy, issuer, not_after, renew_at,
                                  revoked, check_at, check_stamp, scheduled_at, record, sealed_key) ?
        ON CONFLICT (kind, name) DO UPDATE SET
            revision = excluded.revision, generation = excluded.generation, issued_id = excluded.issued_id,
            policy = excluded.policy, issuer = excluded.issuer, not_after = excluded.not_after,
            renew_at = excluded.renew_at, revoked = excluded.revoked, check_at = excluded.check_at,
            check_stamp = excluded.check_stamp, scheduled_at = excluded.scheduled_at,
            record = excluded.record, sealed_key = excluded.sealed_key";

    pub(in crate::store) fn to_values(&self, new_issued_id: Option<i64>) -> Vec<Value> {
        let current = self.current.as_ref();
        let schedule = current.and_then(|current| current.schedule);
        values![
            self.kind,
            &self.name,
            self.expected_revision + 1,
            self.generation,
            current.and_then(|current| current.issued_id.or(new_issued_id)),
            current.and_then(|current| current.policy.as_ref()),
            current.and_then(|current| current.issuer.as_ref()),
            current.map(|current| encode_expiry(current.not_after)),
            current.map(|current| encode_expiry(current.renew_at)),
            current.is_some_and(|current| current.revoked),
            schedule.and_then(|schedule| schedule.check_at),
            schedule.map(|schedule| schedule.issuer_stamp),
            schedule.map(|schedule| schedule.scheduled_at),
            current.map(|current| &current.record),
            current.and_then(|current| current.encrypted_key.as_ref()),
        ]
    }
}
