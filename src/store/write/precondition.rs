//! The conditions that a write can require, and their translation to SQL.

use crate::spec::{Digest, Instant, Name, RevocationReason};
use crate::store::kind::Kind;
use crate::store::rows::{CertificateWrite, Collection, Epoch, Epochs};
use crate::store::sql::{Sql, any_of, build_bulk_statements, sql, values};

/// A condition on the stored state, checked under the write lock before any change of its write is applied.
#[derive(Clone, Debug)]
pub enum Precondition {
    /// The issuer and compromise epochs are unchanged, so a signing decision made at these epochs is still valid.
    /// This is the only precondition that costs no query on the issuance path.
    SigningEpochs(Epochs),
    /// No issuer has changed since this epoch.
    IssuerEpoch(Epoch),
    /// The row of `name`, if there is one, is at `revision`.
    CertificateRevision { kind: Kind, name: Name, revision: i64 },
    /// The resource is stored as exactly `record`, or does not exist if `record` is `None`.
    ResourceRecord { collection: Collection, name: Name, record: Option<String> },
    /// A token has a secret with this hash.
    SecretHashExists(Digest),
    /// Every certificate that `issuer_key` signed has expired by `now`.
    NoUnexpiredCertificate { issuer_key: String, now: Instant },
    /// `issuer_key` has never signed a leaf certificate.
    NoLeafCertificate { issuer_key: String },
    /// The database's master key has this id. `None` requires an uninitialized database.
    MasterKeyId(Option<Vec<u8>>),
    /// The stored CRL of `issuer_key`, if there is one, has this number.
    CrlNumber { issuer_key: String, number: i64 },
    /// None of these certificates (at most 1,024) is already revoked for `reason` or for key compromise.
    NotRevoked { issued_ids: Vec<i64>, reason: RevocationReason },
}

impl Precondition {
    /// Returns a query that has a row if and only if the precondition is violated.
    pub(in crate::store) fn to_violation_query(&self) -> Sql {
        match self {
            Self::SigningEpochs(epochs) => sql!(
                "SELECT 1 FROM meta WHERE id = 1 AND (issuer_epoch <> ? OR compromise_epoch <> ?)",
                epochs.issuers,
                epochs.compromises
            ),
            Self::IssuerEpoch(epoch) => sql!("SELECT 1 FROM meta WHERE id = 1 AND issuer_epoch <> ?", *epoch),
            Self::CertificateRevision { kind, name, revision } => {
                sql!("SELECT 1 FROM certificates WHERE kind = ? AND name = ? AND revision <> ?", *kind, name, *revision)
            }
            Self::ResourceRecord { collection, name, record } => sql!(
                "SELECT 1 WHERE (SELECT record FROM resources WHERE collection = ? AND name = ?) IS DISTINCT FROM ?",
                collection.as_str(),
                name,
                record.as_ref()
            ),
            Self::SecretHashExists(hash) => {
                sql!("SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM resources WHERE secret_hash = ?)", &hash.0[..])
            }
            Self::NoUnexpiredCertificate { issuer_key, now } => {
                sql!("SELECT 1 FROM issued WHERE issuer_key = ? AND not_after > ? LIMIT 1", issuer_key, *now)
            }
            Self::NoLeafCertificate { issuer_key } => {
                sql!("SELECT 1 FROM issued WHERE issuer_key = ? AND generation > 0 LIMIT 1", issuer_key)
            }
            Self::MasterKeyId(id) => {
                sql!("SELECT 1 FROM meta WHERE id = 1 AND master_key IS DISTINCT FROM ?", id.as_ref())
            }
            Self::CrlNumber { issuer_key, number } => {
                sql!("SELECT 1 FROM crls WHERE issuer_key = ? AND number <> ?", issuer_key, *number)
            }
            Self::NotRevoked { issued_ids, reason } => sql!(
                "SELECT 1 FROM revocations WHERE issued_id ? AND reason IN (?, 'key_compromise')",
                any_of(issued_ids.iter().copied()),
                reason.as_str()
            ),
        }
    }
}

/// Evaluates [`Precondition::SigningEpochs`] in memory.
pub fn has_same_signing_epochs(expected: Epochs, current: Epochs) -> bool {
    (expected.issuers, expected.compromises) == (current.issuers, current.compromises)
}

/// Returns queries for the kind, name and expected revision of each of `writes` whose row is at another revision.
pub fn build_stale_revision_queries<'a>(writes: impl IntoIterator<Item = &'a CertificateWrite>) -> Vec<Sql> {
    let query = "
        WITH expected (kind, name, revision) AS (?)
        SELECT e.kind, e.name, e.revision FROM expected e
        WHERE e.revision <>
              coalesce((SELECT revision FROM certificates c WHERE c.kind = e.kind AND c.name = e.name), 0)";
    let rows = writes.into_iter().map(|write| values![write.kind, &write.name, write.expected_revision]);
    build_bulk_statements(query, rows)
}
