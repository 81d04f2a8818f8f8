//! Lists the leaf certificates of an issuer key that are neither expired nor revoked.

use crate::spec::Instant;
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::rows::IssuedCertificate;
use crate::store::sql::{MAX_ROWS, encode_expiry, sql};

impl Store {
    /// Returns one page in order of expiry. `after` is the last row of the previous page.
    pub async fn list_live_leaves(
        &self,
        issuer_key: &str,
        now: Instant,
        after: Option<&IssuedCertificate>,
    ) -> Result<Vec<IssuedCertificate>> {
        let (not_after, id) = after.map_or((now.unix(), i64::MAX), |last| (encode_expiry(last.row.not_after), last.id));
        let clauses = "WHERE i.issuer_key = ? AND i.not_after >= ? AND (i.not_after > ? OR i.id > ?)
                       AND i.generation > 0 AND r.issued_id IS NULL ORDER BY i.not_after, i.id LIMIT ?";
        let query =
            sql!(IssuedCertificate::SELECT).append(sql!(clauses, issuer_key, not_after, not_after, id, MAX_ROWS));
        self.fetch_all(query, IssuedCertificate::from_row).await
    }
}
