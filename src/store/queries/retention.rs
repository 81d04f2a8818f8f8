//! Deletes expired certificates and old events, one page of rows at a time.

use super::revocations::build_long_term_condition;
use crate::spec::Instant;
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::kind::Kind;
use crate::store::sql::{MAX_ROWS, Row, Sql, any_of, sql};
use crate::store::write::Write;

/// The result of scanning one page of a table.
pub struct RetentionPage {
    /// The rows that can be deleted.
    pub ids: Vec<i64>,
    /// The `after_id` of the next page, or `None` if the scan is complete.
    pub next: Option<i64>,
}

/// Returns the conditions under which a row of `issued` can be deleted. These rows are always kept:
/// - an intermediate CA's certificate, and the current certificate of a name;
/// - a revocation that is more recent than `expired_before`, or that is published indefinitely;
/// - the last revocation under an issuer key, because its sequence number is the version of the key's CRL or KRL;
/// - the last leaf under an issuer key, because it proves that the key was used and so cannot be silently replaced.
fn build_deletable_condition(expired_before: Instant) -> Sql {
    sql!(
        " AND issued.not_after < ? AND issued.generation > 0
          AND NOT EXISTS (SELECT 1 FROM certificates c
                          WHERE c.kind = issued.kind AND c.name = issued.name AND c.issued_id = issued.id)
          AND NOT EXISTS (SELECT 1 FROM revocations r WHERE r.issued_id = issued.id
                          AND r.sequence = (SELECT max(sequence) FROM revocations WHERE issuer_key = r.issuer_key))
          AND (issued.issuer_key IS NULL OR issued.id <> (
                   SELECT last.id FROM issued last WHERE last.issuer_key = issued.issuer_key AND last.generation > 0
                   ORDER BY last.not_after DESC LIMIT 1))
          AND NOT EXISTS (SELECT 1 FROM revocations r WHERE r.issued_id = issued.id
                          AND (r.revoked_at >= ? OR (issued.kind = ? AND r.reason = 'key_compromise') OR ",
        expired_before,
        expired_before,
        Kind::Ssh
    )
    .append(build_long_term_condition())
    .push("))")
}

impl Store {
    pub async fn scan_expired_certificates(&self, after_id: i64, expired_before: Instant) -> Result<RetentionPage> {
        let query = sql!("SELECT id, not_after FROM issued WHERE id > ? ORDER BY id LIMIT ?", after_id, MAX_ROWS);
        let RetentionPage { mut ids, next } = self.scan_page(query, expired_before).await?;
        if !ids.is_empty() {
            let select = sql!("SELECT id FROM issued WHERE id ?", any_of(ids));
            ids = self.fetch_all(select.append(build_deletable_condition(expired_before)), Row::read).await?;
        }
        Ok(RetentionPage { ids, next })
    }

    /// Events are in time order apart from clock skew, so the scan ends at the first page that has no old event.
    pub async fn scan_old_events(&self, after_id: i64, recorded_before: Instant) -> Result<RetentionPage> {
        let query = sql!("SELECT id, time FROM events WHERE id > ? ORDER BY id LIMIT ?", after_id, MAX_ROWS);
        let RetentionPage { ids, next } = self.scan_page(query, recorded_before).await?;
        Ok(RetentionPage { next: next.filter(|_| !ids.is_empty()), ids })
    }

    /// Runs `query`, which selects an id and a time, and keeps the ids whose time is before `cutoff`.
    async fn scan_page(&self, query: Sql, cutoff: Instant) -> Result<RetentionPage> {
        let rows: Vec<(i64, i64)> = self.fetch_all(query, |row| Ok((row.read()?, row.read()?))).await?;
        let ids = rows.iter().filter(|(_, time)| *time < cutoff.unix()).map(|(id, _)| *id).collect();
        Ok(RetentionPage { ids, next: rows.get(MAX_ROWS - 1).map(|(id, _)| *id) })
    }
}

impl Write {
    /// Checks each row again under the write lock, because it may have been revoked since the scan.
    pub fn delete_expired_certificates(&mut self, ids: &[i64], expired_before: Instant) {
        let ids = any_of(ids.iter().copied());
        let condition = build_deletable_condition(expired_before);
        self.statements.push(sql!("DELETE FROM issued WHERE id ?", ids.clone()).append(condition));
        self.statements.push(sql!(
            "DELETE FROM revocations WHERE issued_id ? AND NOT EXISTS (SELECT 1 FROM issued WHERE id = issued_id)",
            ids
        ));
    }

    pub fn delete_events(&mut self, ids: &[i64]) {
        self.statements.push(sql!("DELETE FROM events WHERE id ?", any_of(ids.iter().copied())));
    }
}
