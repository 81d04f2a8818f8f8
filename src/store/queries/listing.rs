//! Lists the names that match a filter. One index drives the scan and the other conditions are evaluated on its rows.
//! A page scans a bounded number of rows, so its cost does not grow with the database.

use serde::{Deserialize, Serialize};

use super::signing_keys::build_signed_by;
use crate::spec::{Instant, Name, State};
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::kind::Kind;
use crate::store::sql::{Bind, NEVER, Row, Sql, encode_expiry, get_prefix_upper_bound, sql};

/// The maximum number of rows that one page scans, unless its `limit` is higher.
const MAX_SCANNED_ROWS: usize = 1000;
/// The `sort_time` column of a scan that is ordered by name only.
const NO_SORT_TIME: &str = "CAST(0 AS BIGINT)";

#[derive(Default)]
pub struct CertificateFilter {
    /// All must match. The first drives the scan, so it should be the most selective.
    pub tags: Vec<String>,
    pub issuer: Option<Name>,
    pub policy: Option<Name>,
    pub name_prefix: String,
    pub state: Option<State>,
    pub expires_by: Option<Instant>,
    /// The unexpired certificates that these issuer keys signed have the state `revoked`.
    pub distrusted_keys: Vec<String>,
}

/// The first row that the next page scans. Serialized as the array `[sort_time, name]`.
#[derive(Clone, Deserialize)]
pub struct ListCursor {
    /// `not_after`, `renew_at` or 0, depending on the index that drives the scan.
    sort_time: i64,
    name: Name,
}

impl Serialize for ListCursor {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.sort_time, &self.name).serialize(serializer)
    }
}

/// A page may have fewer than `limit` names, or none, and still have a `next`.
pub struct NamePage {
    pub names: Vec<Name>,
    pub next: Option<ListCursor>,
}

struct ScannedRow {
    cursor: ListCursor,
    policy: Option<String>,
    matches_filter: bool,
}

impl ScannedRow {
    fn from_row(row: &mut Row) -> Result<Self> {
        let cursor = ListCursor { sort_time: row.read()?, name: row.parse()? };
        Ok(Self { cursor, policy: row.read()?, matches_filter: row.read()? })
    }
}

impl Store {
    /// `is_visible` receives the name and policy of each match, and returns false to omit it.
    pub async fn list_certificate_names(
        &self,
        kind: Kind,
        filter: &CertificateFilter,
        mut cursor: Option<ListCursor>,
        limit: usize,
        now: Instant,
        is_visible: impl Fn(&str, Option<&str>) -> bool,
    ) -> Result<NamePage> {
        let mut names = Vec::new();
        // Most pages are full after the first query, so the rest of the scan is a separate one.
        for row_count in [limit, MAX_SCANNED_ROWS.saturating_sub(limit)].into_iter().filter(|&count| count > 0) {
            let query = filter.build_scan(kind, cursor.take().as_ref(), now).append(sql!(" LIMIT ?", row_count + 1));
            for (index, row) in self.fetch_all(query, ScannedRow::from_row).await?.into_iter().enumerate() {
                let name = row.cursor.name.as_str();
                // A scan with a prefix is in name order, so no later row has the prefix either.
                if !name.starts_with(&filter.name_prefix) {
                    return Ok(NamePage { names, next: None });
                }
                let is_included = row.matches_filter && is_visible(name, row.policy.as_deref());
                if is_included && names.len() == limit {
                    return Ok(NamePage { names, next: Some(row.cursor) });
                } else if index == row_count {
                    cursor = Some(row.cursor);
                } else if is_included {
                    names.push(row.cursor.name);
                }
            }
            if cursor.is_none() {
                break;
            }
        }
        Ok(NamePage { names, next: cursor })
    }
}

/// Selects the rows of `policy` in name order, starting at `first_name`. With `policy = ?`, Postgres may scan all names
/// for a rare policy. Only the policy index provides this `ORDER BY`, which forces its use.
pub(super) fn build_policy_range(policy: &Name, first_name: &str) -> Sql {
    sql!(" AND (policy, name) >= (?, ?) AND policy <= ? ORDER BY policy, name", policy, first_name, policy)
}

impl CertificateFilter {
    /// Returns a query for [`ScannedRow`]s, over the most selective index for this filter.
    fn build_scan(&self, kind: Kind, cursor: Option<&ListCursor>, now: Instant) -> Sql {
        let select_columns = |sort_time: &'static str, tags| {
            sql!("SELECT ").push(sort_time).push(", c.name, c.policy, ").append(self.build_predicate(tags, now))
        };
        let first_name = cursor.map_or(self.name_prefix.as_str(), |cursor| cursor.name.as_str());
        let upper_bound = get_prefix_upper_bound(&self.name_prefix);
        if let Some((first_tag, other_tags)) = self.tags.split_first() {
            let clauses = " FROM tags t CROSS JOIN certificates c
                            WHERE t.kind = ? AND t.tag = ? AND t.name >= ? AND t.name < ?
                              AND c.kind = t.kind AND c.name = t.name ORDER BY t.name";
            let range = sql!(clauses, kind, first_tag, first_name, &upper_bound);
            return select_columns(NO_SORT_TIME, other_tags).append(range);
        }
        let select_rows =
            |sort_time| select_columns(sort_time, &[]).append(sql!(" FROM certificates c WHERE c.kind = ?", kind));
        let scan_by_name = |condition| {
            let range = sql!(" AND name >= ? AND name < ? ORDER BY name", first_name, &upper_bound);
            select_rows(NO_SORT_TIME).push(condition).append(range)
        };
        let get_start = |default_time: i64, default_name| {
            cursor.map_or((default_time, default_name), |cursor| (cursor.sort_time, cursor.name.as_str()))
        };
        let scan_by_expiry = |earliest: i64, latest: i64| {
            let (start_time, start_name) = get_start(earliest, "");
            let range = " AND (not_after, name) >= (?, ?) AND (not_after, name) <= (?, '~') ORDER BY not_after, name";
            // Postgres cannot infer from the range that `not_after` is not null. Omitting that condition keeps it off
            // the partial index on expiry, which it would scan in full for a rare issuer.
            let select = match &self.issuer {
                None => select_rows("not_after").push(" AND not_after IS NOT NULL"),
                Some(issuer) => {
                    let clauses = " FROM certificates c ? WHERE c.kind = ? AND issuer = ?";
                    let index = Bind::Index("certificates_by_issuer");
                    select_columns("not_after", &[]).append(sql!(clauses, index, kind, issuer))
                }
            };
            select.append(sql!(range, start_time, start_name, latest))
        };
        let scan_by_renewal = |range, default_name| {
            let (start_time, start_name) = get_start(now.unix(), default_name);
            select_rows("renew_at").push(" AND renew_at IS NOT NULL").append(sql!(range, start_time, start_name))
        };
        match (self.state, self.expires_by, &self.policy, &self.issuer) {
            (Some(State::Revoked), ..) if self.distrusted_keys.is_empty() => scan_by_name(" AND revoked = 1"),
            (.., Some(policy), _) => select_rows(NO_SORT_TIME).append(build_policy_range(policy, first_name)),
            // In name order like the scan above, so that a cursor stays valid when `distrusted_keys` changes.
            (Some(State::Revoked), ..) => scan_by_name(""),
            _ if !self.name_prefix.is_empty() => scan_by_name(""),
            (Some(State::Expired), ..) => scan_by_expiry(0, now.unix()),
            (Some(_), Some(expires_by), ..) => scan_by_expiry(now.unix(), expires_by.unix()),
            (None, Some(expires_by), ..) => scan_by_expiry(0, expires_by.unix()),
            // Descending, so that expired certificates, which can be numerous, are scanned last.
            (Some(State::RenewalDue), ..) => {
                scan_by_renewal(" AND (renew_at, name) <= (?, ?) ORDER BY renew_at DESC, name DESC", "~")
            }
            (Some(State::Valid), .., Some(_)) => scan_by_expiry(now.unix(), NEVER),
            (None, .., Some(_)) => scan_by_expiry(0, NEVER),
            (Some(State::Valid), ..) => scan_by_renewal(" AND (renew_at, name) >= (?, ?) ORDER BY renew_at, name", ""),
            (None, None, None, None) => scan_by_name(""),
        }
    }

    /// Returns a boolean expression that is true if a row matches the filter and has all of `tags`.
    fn build_predicate(&self, tags: &[String], now: Instant) -> Sql {
        let mut predicate = sql!("coalesce(c.not_after <= ?", encode_expiry(self.expires_by));
        if let Some(issuer) = &self.issuer {
            predicate = predicate.append(sql!(" AND c.issuer = ?", issuer));
        }
        let is_distrusted = build_signed_by(&self.distrusted_keys);
        predicate = predicate.append(match self.state {
            None => Sql::default(),
            Some(State::Revoked) => {
                sql!(" AND (c.revoked = 1 OR c.not_after > ? AND ", now).append(is_distrusted).push(")")
            }
            Some(State::Expired) => sql!(" AND c.revoked = 0 AND c.not_after <= ?", now),
            Some(State::RenewalDue) => {
                sql!(" AND c.revoked = 0 AND c.renew_at <= ? AND c.not_after > ? AND NOT ", now, now)
                    .append(is_distrusted)
            }
            Some(State::Valid) => sql!(" AND c.revoked = 0 AND c.renew_at > ? AND NOT ", now).append(is_distrusted),
        });
        let has_tag = " AND EXISTS (SELECT 1 FROM tags o WHERE o.kind = c.kind AND o.tag = ? AND o.name = c.name)";
        tags.iter().fold(predicate, |predicate, tag| predicate.append(sql!(has_tag, tag))).push(", FALSE)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::migration::create_test_database;

    #[test]
    fn a_cursor_round_trips_as_a_json_array() {
        let cursor: ListCursor = serde_json::from_str(r#"[7,"web"]"#).unwrap();
        assert_eq!(serde_json::to_string(&cursor).unwrap(), r#"[7,"web"]"#);
    }

    #[tokio::test]
    async fn sqlite_scans_the_expected_index_for_each_filter_without_sorting() {
        type Filter = CertificateFilter;
        let directory = tempfile::tempdir().unwrap();
        let mut connection = create_test_database(&directory).await.acquire().await.unwrap();
        let (now, name) = (Instant::from_unix(1), || "some".parse().ok());
        let (any, with_state) = (Filter::default, |state| Filter { state: Some(state), ..Filter::default() });
        for (filter, expected_index) in [
            (any(), "(kind=? AND name>?"),
            (Filter { tags: vec!["a".into(), "b".into()], ..any() }, "(kind=? AND tag=? AND name>?"),
            (Filter { policy: name(), issuer: name(), ..any() }, "certificates_by_policy (kind=? AND (policy,name)>"),
            (Filter { issuer: name(), ..any() }, "certificates_by_issuer"),
            (Filter { issuer: name(), expires_by: Some(now), ..any() }, "certificates_by_issuer"),
            (Filter { issuer: name(), ..with_state(State::Valid) }, "certificates_by_issuer"),
            (Filter { expires_by: Some(now), ..any() }, "certificates_by_end"),
            (with_state(State::Expired), "certificates_by_end"),
            (with_state(State::Valid), "certificates_by_renewal"),
            (with_state(State::RenewalDue), "certificates_by_renewal"),
            (with_state(State::Revoked), "certificates_revoked"),
            (Filter { distrusted_keys: vec!["a".into()], ..with_state(State::Revoked) }, "(kind=? AND name>?"),
            (Filter { distrusted_keys: vec!["a".into()], ..with_state(State::Valid) }, "certificates_by_renewal"),
        ] {
            let query = filter.build_scan(Kind::X509, None, now).append(sql!(" LIMIT ?", MAX_SCANNED_ROWS));
            let read_detail =
                |row: &mut Row| (0..3).try_for_each(|_| row.read::<i64>().map(drop)).and_then(|()| row.read());
            let plan: Vec<String> =
                connection.fetch_all(sql!("EXPLAIN QUERY PLAN ").append(query), read_detail).await.unwrap();
            assert!(plan[0].contains(expected_index), "{plan:?} does not use {expected_index}");
            assert!(plan.iter().all(|step| !step.contains("SCAN") && !step.contains("TEMP")), "{plan:?}");
        }
    }
}
