//! Counts current certificates by state and by expiry.

use super::listing::build_policy_range;
use super::signing_keys::build_signed_by;
use crate::spec::{Duration, Instant, Name, State};
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::kind::Kind;
use crate::store::sql::{NEVER, Row, get_prefix_upper_bound, sql};

/// The number of rows per `GROUP BY` query. Grouping sorts in memory, and Postgres must respond within the timeout.
const ROWS_PER_QUERY: i64 = 2048;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StateCounts {
    pub valid: i64,
    pub renewal_due: i64,
    pub expired: i64,
    pub revoked: i64,
}

impl StateCounts {
    pub fn get(mut self, state: State) -> i64 {
        *self.get_mut(state)
    }

    pub fn get_mut(&mut self, state: State) -> &mut i64 {
        match state {
            State::Valid => &mut self.valid,
            State::RenewalDue => &mut self.renewal_due,
            State::Expired => &mut self.expired,
            State::Revoked => &mut self.revoked,
        }
    }

    pub fn total(self) -> i64 {
        self.valid + self.renewal_due + self.expired + self.revoked
    }
}

/// `count` consecutive periods of equal `length`, starting at `now`.
#[derive(Clone, Copy)]
pub struct ExpiryPeriods {
    pub now: Instant,
    pub length: Duration,
    pub count: usize,
}

/// Restricts a count to the certificates under `policy` whose names start with `name_prefix`.
pub struct CountScope<'a> {
    pub policy: &'a Name,
    pub name_prefix: &'a str,
    /// If set, only the names for which it returns true are counted.
    pub name_filter: Option<&'a (dyn Fn(&str) -> bool + Sync)>,
}

impl Store {
    /// Reads only indexes, except for revoked rows. Uses one statement, so that the counts are consistent.
    pub async fn count_states(&self, kind: Kind, now: Instant) -> Result<StateCounts> {
        let build_subquery = |condition: &'static str| {
            sql!(", (SELECT count(*) FROM certificates WHERE kind = ? AND ", kind)
                .append(sql!(condition, now))
                .push(")")
        };
        let select_revoked =
            "SELECT count(*), count(CASE WHEN renew_at <= ? THEN 1 END), count(CASE WHEN not_after <= ? THEN 1 END)";
        let query = sql!(select_revoked, now, now)
            .append(build_subquery("renew_at > ?"))
            .append(build_subquery("renew_at <= ?"))
            .append(build_subquery("not_after <= ?"))
            .append(sql!(" FROM certificates WHERE kind = ? AND revoked = 1", kind));
        let decode = |row: &mut Row| {
            let [revoked, revoked_due, revoked_expired]: [i64; 3] = [row.read()?, row.read()?, row.read()?];
            // These three include revoked certificates, and `all_due` includes expired ones.
            let [all_not_due, all_due, all_expired]: [i64; 3] = [row.read()?, row.read()?, row.read()?];
            let valid = all_not_due - (revoked - revoked_due);
            let expired = all_expired - revoked_expired;
            Ok(StateCounts { valid, renewal_due: all_due - revoked_due - expired, expired, revoked })
        };
        Ok(self.fetch_first(query, decode).await?.unwrap_or_default())
    }

    /// Returns the earliest `not_after` among the certificates that are neither expired nor revoked.
    pub async fn find_earliest_expiry(&self, kind: Kind, now: Instant) -> Result<Option<Instant>> {
        let query = "SELECT not_after FROM certificates
                     WHERE kind = ? AND not_after > ? AND not_after < ? AND revoked = 0 ORDER BY not_after LIMIT 1";
        self.fetch_first(sql!(query, kind, now, NEVER), Row::read_instant).await
    }

    /// Adds each certificate to `counts` at the index of the period in which it expires. Expired certificates go to
    /// index 0, and those that outlast every period to index `periods.count`. The unexpired certificates that
    /// `distrusted_keys` signed count as revoked. Returns the earliest expiry of those that are valid or due.
    pub async fn count_by_expiry(
        &self,
        kind: Kind,
        scope: Option<CountScope<'_>>,
        periods: ExpiryPeriods,
        distrusted_keys: &[String],
        counts: &mut [StateCounts],
    ) -> Result<Option<Instant>> {
        const STATES: [State; 4] = [State::Valid, State::RenewalDue, State::Expired, State::Revoked];
        let select_state_index =
            sql!("SELECT CAST(CASE WHEN revoked = 1 THEN 3 WHEN not_after <= ? THEN 2 WHEN ", periods.now)
                .append(build_signed_by(distrusted_keys))
                .append(sql!(" THEN 3 WHEN renew_at <= ? THEN 1 ELSE 0 END AS BIGINT)", periods.now));
        let select_period_index =
            ", CASE WHEN not_after <= ? THEN 0 WHEN not_after > ? THEN ? ELSE (not_after - ? - 1) / ? END";
        let (now, period_seconds) = (periods.now, periods.length.as_seconds());
        let last_period_end = now.unix() + period_seconds * periods.count as i64;
        let name_prefix = scope.as_ref().map_or("", |scope| scope.name_prefix);
        let name_filter = scope.as_ref().and_then(|scope| scope.name_filter);
        // A name filter must see every name, so the database cannot aggregate.
        let (select_count_and_name, group_by) = match name_filter {
            Some(_) => (", CAST(1 AS BIGINT), name, not_after", ""),
            None => (", count(*), max(name), min(not_after)", " GROUP BY 1, 2"),
        };
        let query_start = select_state_index
            .append(sql!(select_period_index, now, last_period_end, periods.count, now, period_seconds))
            .push(select_count_and_name)
            .push(" FROM (SELECT name, issued_id, revoked, not_after, renew_at FROM certificates")
            .append(sql!(" WHERE kind = ? AND issued_id IS NOT NULL", kind));
        let query_end =
            sql!(" LIMIT ?) c WHERE name < ?", ROWS_PER_QUERY, &get_prefix_upper_bound(name_prefix)).push(group_by);
        let mut connection = self.database.acquire().await?;
        let (mut first_name, mut earliest_expiry) = (name_prefix.to_owned(), NEVER);
        loop {
            let (mut scanned_count, mut last_name) = (0, String::new());
            let add_row = |row: &mut Row| -> Result<()> {
                let (state_index, period_index) = (row.read::<i64>()? as usize, row.read::<i64>()? as usize);
                let (count, name, not_after): (i64, String, i64) = (row.read()?, row.read()?, row.read()?);
                if let Some((period_counts, state)) = counts.get_mut(period_index).zip(STATES.get(state_index))
                    && name_filter.is_none_or(|is_included| is_included(&name))
                {
                    *period_counts.get_mut(*state) += count;
                    if matches!(state, State::Valid | State::RenewalDue) {
                        earliest_expiry = earliest_expiry.min(not_after);
                    }
                }
                scanned_count += count;
                last_name = name.max(std::mem::take(&mut last_name));
                Ok(())
            };
            let range = match &scope {
                Some(scope) => build_policy_range(scope.policy, &first_name),
                None => sql!(" AND name >= ? ORDER BY name", &first_name),
            };
            connection.for_each_row(query_start.clone().append(range).append(query_end.clone()), add_row).await?;
            if scanned_count < ROWS_PER_QUERY {
                return Ok((earliest_expiry != NEVER).then(|| Instant::from_unix(earliest_expiry)));
            }
            // A space sorts before every valid name character, so this resumes directly after `last_name`.
            first_name = last_name + " ";
        }
    }
}
