//! Relates certificates to the issuer keys that signed them, including keys that were deleted.

use crate::spec::Instant;
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::kind::Kind;
use crate::store::sql::{NEVER, Row, Sql, any_of, sql};

/// The latest expiry among the unrevoked leaves that one key signed.
pub struct LatestExpiry {
    pub issuer_key: String,
    pub kind: Kind,
    /// `None` if a leaf is valid forever.
    pub not_after: Option<Instant>,
}

impl Store {
    /// Returns the id of every key that signed a stored certificate, in order. Reads one index entry per key.
    pub async fn list_signing_key_ids(&self) -> Result<Vec<String>> {
        let query = "
            WITH RECURSIVE signers (key_id) AS (
                SELECT min(issuer_key) FROM issued WHERE issuer_key IS NOT NULL
                UNION ALL
                SELECT (SELECT min(issuer_key) FROM issued WHERE issuer_key > key_id)
                FROM signers WHERE key_id IS NOT NULL)
            SELECT key_id FROM signers WHERE key_id IS NOT NULL";
        self.fetch_all(sql!(query), Row::read).await
    }

    pub async fn find_latest_expiry(&self, issuer_key: &str) -> Result<Option<LatestExpiry>> {
        let query = "
            SELECT i.kind, i.not_after FROM issued i
            WHERE i.issuer_key = ? AND i.name IS NOT NULL
              AND (SELECT r.issued_id FROM revocations r WHERE r.issued_id = i.id) IS NULL
            ORDER BY i.not_after DESC LIMIT 1";
        let decode = |row: &mut Row| {
            let kind = if row.read::<i64>()? == Kind::Ssh as i64 { Kind::Ssh } else { Kind::X509 };
            let not_after = Some(row.read()?).filter(|expiry| *expiry != NEVER).map(Instant::from_unix);
            Ok(LatestExpiry { issuer_key: issuer_key.into(), kind, not_after })
        };
        self.fetch_first(sql!(query, issuer_key), decode).await
    }
}

/// Returns a boolean expression that is true if one of `key_ids` signed the row `c` of `certificates`. It is a scalar
/// subquery, because Postgres may evaluate `EXISTS` by reading every certificate of those keys.
pub(super) fn build_signed_by(key_ids: &[String]) -> Sql {
    match key_ids {
        [] => sql!("FALSE"),
        _ => sql!("coalesce((SELECT i.issuer_key FROM issued i WHERE i.id = c.issued_id) ?, FALSE)", any_of(key_ids)),
    }
}
