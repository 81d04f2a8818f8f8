//! Reads and writes revocations, compromised keys and signed CRLs.

use crate::pki::x509::RevokedCertificate;
use crate::spec::{Instant, KeyId, RevocationReason};
use crate::store::error::{Corruption, Error, Result};
use crate::store::handle::Store;
use crate::store::kind::Kind;
use crate::store::rows::{Revocation, RevocationRow};
use crate::store::sql::{MAX_ROWS, Row, Sql, any_of, sql};
use crate::store::write::{Precondition, Write};

/// Usages, as `issued.record` spells them, whose signatures are verified after the certificate has expired.
const LONG_TERM_USAGES: [&str; 8] = [
    "code_signing",
    "email_protection",
    "time_stamping",
    "content_commitment",
    "2.5.29.37.0",             // any extended key usage
    "1.3.6.1.5.5.7.3.36",      // document signing (RFC 9336)
    "1.3.6.1.4.1.311.10.3.12", // Microsoft document signing
    "1.2.840.113583.1.1.5",    // Adobe authentic documents
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredCrl {
    pub number: i64,
    /// The [`RevocationState::version`] that the CRL reflects.
    pub version: i64,
    pub signed_at: Instant,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RevocationState {
    /// Increases with each revocation under the issuer keys. Zero if there is none.
    pub version: i64,
    /// The last CRL that was stored under the requested id.
    pub crl: Option<StoredCrl>,
}

pub struct RevocationList {
    pub entries: Vec<RevokedCertificate>,
    /// The earliest cutoff that may remove an entry, or `Instant::MAX` if there is none.
    pub next_cutoff: Instant,
}

/// Returns the condition under which the revocation of a row of `issued` is published indefinitely: it is an X.509
/// certificate of a CA, or with a long-term usage. Another string that equals a usage only keeps an entry listed.
pub(super) fn build_long_term_condition() -> Sql {
    let start = sql!("(issued.kind = ? AND (issued.generation = 0", Kind::X509);
    let add_usage =
        |condition: Sql, usage| condition.append(sql!(" OR issued.record LIKE ?", &format!("%\"{usage}\"%")));
    LONG_TERM_USAGES.into_iter().fold(start, add_usage).push("))")
}

impl Store {
    /// Returns the scope of each report that `key` is compromised.
    pub async fn list_compromise_scopes(&self, key: KeyId) -> Result<Vec<String>> {
        self.compromise_lookups.submit(key).await
    }

    /// Returns a number that increases with each report that a key is compromised.
    pub async fn get_compromise_epoch(&self) -> Result<i64> {
        Ok(self.fetch_first(sql!("SELECT compromise_epoch FROM meta WHERE id = 1"), Row::read).await?.unwrap_or(0))
    }

    /// Returns the digests of the keys that were reported as compromised with `scope`.
    pub async fn list_compromised_keys(&self, scope: &str) -> Result<Vec<Vec<u8>>> {
        self.fetch_all(sql!("SELECT key_id FROM compromised_keys WHERE scope = ?", scope), Row::read).await
    }

    /// Returns the SSH certificates that are revoked with the reason `key_compromise`.
    pub async fn list_compromised_ssh_certificates(&self) -> Result<Vec<Vec<u8>>> {
        let query = "
            SELECT i.certificate FROM revocations r CROSS JOIN issued i
            WHERE r.reason = 'key_compromise' AND i.id = r.issued_id AND i.kind = ?";
        self.fetch_all(sql!(query, Kind::Ssh), Row::read).await
    }

    /// Calls `visit` with each certificate that `issuer_key` signed and that expires after `expires_after`.
    pub async fn for_each_certificate<E: From<Error>>(
        &self,
        issuer_key: &str,
        expires_after: Instant,
        mut visit: impl FnMut(Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let query = "SELECT certificate FROM issued WHERE issuer_key = ? AND not_after > ?";
        let mut connection = self.database.acquire().await?;
        connection.for_each_row(sql!(query, issuer_key, expires_after), |row| visit(row.read()?)).await
    }

    /// Returns the version of the revocations under `issuer_keys`, and the CRL that is stored under `crl_id`.
    pub async fn get_revocation_state(&self, crl_id: &str, issuer_keys: &[&str]) -> Result<RevocationState> {
        // One subquery for each key reads one index entry. A single one with `IN` would read every revocation.
        let mut query = sql!("SELECT (SELECT max(sequence) FROM (SELECT CAST(0 AS BIGINT) AS sequence");
        for key in issuer_keys {
            query = query.append(sql!(" UNION ALL SELECT max(sequence) FROM revocations WHERE issuer_key = ?", *key));
        }
        let query = query.append(sql!(
            ") versions), c.number, c.version, c.signed_at
             FROM meta m LEFT JOIN crls c ON c.issuer_key = ? WHERE m.id = 1",
            crl_id
        ));
        let decode = |row: &mut Row| {
            let version = row.read::<Option<i64>>()?.unwrap_or(0);
            let crl = match row.read()? {
                Some(number) => Some(StoredCrl { number, version: row.read()?, signed_at: row.read_instant()? }),
                None => None,
            };
            Ok(RevocationState { version, crl })
        };
        Ok(self.fetch_first(query, decode).await?.unwrap_or_default())
    }

    /// Returns the DER of the stored CRL, or `None` if its number is not `number`.
    pub async fn find_crl(&self, crl_id: &str, number: i64) -> Result<Option<Vec<u8>>> {
        let query = sql!("SELECT der FROM crls WHERE issuer_key = ? AND number = ?", crl_id, number);
        self.fetch_first(query, Row::read).await
    }

    /// Returns the revocations under `issuer_keys`, except those of short-term certificates that both expired and were
    /// revoked by `cutoff`.
    pub async fn list_revocations(&self, issuer_keys: &[&str], cutoff: Instant) -> Result<RevocationList> {
        let select = "
            SELECT serial, not_after, revoked_at, reason FROM revocations r
            WHERE issuer_key ? AND (not_after > ? OR revoked_at > ? OR (SELECT ";
        let query = sql!(select, any_of(issuer_keys.iter().copied()), cutoff, cutoff)
            .append(build_long_term_condition())
            .push(" FROM issued WHERE issued.id = r.issued_id))");
        let mut list = RevocationList { entries: Vec::new(), next_cutoff: Instant::MAX };
        let collect_row = |row: &mut Row| -> Result<()> {
            let (serial, not_after) = (row.read()?, row.read_instant()?);
            let Some(Revocation { revoked_at, reason }) = Revocation::from_row(row)? else {
                return Err(Error::Corrupt(Corruption::IncompleteRevocation));
            };
            list.next_cutoff = list.next_cutoff.min(not_after.max(revoked_at));
            list.entries.push(RevokedCertificate { serial, revoked_at, reason });
            Ok(())
        };
        self.database.acquire().await?.for_each_row(query, collect_row).await?;
        Ok(list)
    }
}

impl Write {
    /// Requires [`Precondition::NotRevoked`] for `rows`. A name whose current certificate is revoked gets a new
    /// revision, so that a concurrent PUT conflicts and repeats its reissue decision.
    pub fn revoke_certificates(&mut self, kind: Kind, reason: RevocationReason, rows: Vec<RevocationRow>) {
        for chunk in rows.chunks(MAX_ROWS) {
            let issued_ids: Vec<_> = chunk.iter().map(|row| row.issued_id).collect();
            self.statements.push(sql!(
                "UPDATE certificates SET revoked = 1, revision = revision + 1, check_at = NULL, check_stamp = NULL
                 WHERE kind = ? AND name ? AND issued_id ?",
                kind,
                any_of(chunk.iter().filter_map(|row| row.name.as_ref())),
                any_of(issued_ids.iter().copied())
            ));
            self.require(Precondition::NotRevoked { issued_ids, reason });
        }
        self.revocations.extend(rows);
    }

    pub fn report_compromise(&mut self, key: KeyId, scope: &str) {
        self.statements.push(sql!("INSERT INTO compromised_keys (key_id, scope) VALUES (?, ?)", &key.0.0[..], scope));
        self.statements.push(sql!("UPDATE meta SET compromise_epoch = compromise_epoch + 1 WHERE id = 1"));
    }

    /// Requires that the CRL stored under `crl_id`, if there is one, has `expected_number`.
    pub fn replace_crl(&mut self, crl_id: &str, expected_number: i64, crl: StoredCrl, der: &[u8]) {
        self.require(Precondition::CrlNumber { issuer_key: crl_id.into(), number: expected_number });
        self.statements.push(sql!("DELETE FROM crls WHERE issuer_key = ?", crl_id));
        let insert = "INSERT INTO crls (issuer_key, number, version, signed_at, der) VALUES (?, ?, ?, ?, ?)";
        self.statements.push(sql!(insert, crl_id, crl.number, crl.version, crl.signed_at, der));
    }
}
