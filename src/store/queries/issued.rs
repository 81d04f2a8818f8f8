//! Finds issued certificates by serial number, name, certified key or issuer key.

use super::revocations::build_long_term_condition;
use crate::spec::{Instant, KeyId, Name};
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::kind::Kind;
use crate::store::lookups::SerialKey;
use crate::store::rows::IssuedCertificate;
use crate::store::sql::{Row, Sql, any_of, sql};
use crate::store::write::Precondition;

impl Store {
    pub async fn find_by_serial(&self, kind: Kind, serial: &[u8]) -> Result<Option<IssuedCertificate>> {
        self.serial_lookups.submit(SerialKey { kind, serial: serial.into() }).await
    }

    /// Returns the generations of `name` below `before_generation`, newest first.
    pub async fn list_history(
        &self,
        kind: Kind,
        name: &Name,
        before_generation: i64,
        limit: usize,
    ) -> Result<Vec<IssuedCertificate>> {
        let clauses = "WHERE i.kind = ? AND i.name = ? AND i.generation < ? ORDER BY i.generation DESC LIMIT ?";
        self.fetch_issued(sql!(clauses, kind, name, before_generation, limit)).await
    }

    /// Returns the ids of the certificates for `key`. Only 64 bits are compared, so there may be false positives.
    pub async fn list_ids_by_key(&self, key: KeyId) -> Result<Vec<i64>> {
        // The index groups ids into buckets of 2048. Visit only non-empty ones, since a restore leaves a huge id gap.
        let query = "
            WITH RECURSIVE buckets (bucket) AS (
                SELECT max(id) / 2048 FROM issued
                UNION ALL
                SELECT (SELECT max(id) FROM issued WHERE id < bucket * 2048) / 2048
                FROM buckets WHERE bucket IS NOT NULL)
            SELECT i.id FROM buckets CROSS JOIN issued i WHERE i.id / 2048 = bucket AND i.key_hash = ?";
        self.fetch_all(sql!(query, key.0.truncate_to_i64()), Row::read).await
    }

    /// Returns those of the certificates `ids` that are unexpired, or whose revocation is published indefinitely.
    pub async fn list_relied_on(&self, ids: &[i64], now: Instant) -> Result<Vec<IssuedCertificate>> {
        let clauses = "WHERE i.id ? AND (i.not_after > ? OR EXISTS (SELECT 1 FROM issued WHERE issued.id = i.id AND ";
        let query = sql!(clauses, any_of(ids.iter().copied()), now).append(build_long_term_condition()).push("))");
        self.fetch_issued(query).await
    }

    /// Counts the certificates signed by `issuer_key` that are neither expired nor revoked.
    pub async fn count_live_certificates(&self, issuer_key: &str, now: Instant) -> Result<i64> {
        let query = "SELECT (SELECT count(*) FROM issued WHERE issuer_key = ? AND not_after > ?)
                          - (SELECT count(*) FROM revocations WHERE issuer_key = ? AND not_after > ?)";
        Ok(self.fetch_first(sql!(query, issuer_key, now, issuer_key, now), Row::read).await?.unwrap_or(0))
    }

    pub async fn has_unexpired_certificate(&self, issuer_key: &str, now: Instant) -> Result<bool> {
        let precondition = Precondition::NoUnexpiredCertificate { issuer_key: issuer_key.into(), now };
        self.has_rows(precondition.to_violation_query()).await
    }

    pub async fn has_leaf_certificate(&self, issuer_key: &str) -> Result<bool> {
        self.has_rows(Precondition::NoLeafCertificate { issuer_key: issuer_key.into() }.to_violation_query()).await
    }

    async fn fetch_issued(&self, clauses: Sql) -> Result<Vec<IssuedCertificate>> {
        self.fetch_all(sql!(IssuedCertificate::SELECT).append(clauses), IssuedCertificate::from_row).await
    }
}
