//! Reads certificate rows by name or by renewal schedule.

use crate::spec::{Instant, Name};
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::kind::Kind;
use crate::store::lookups::CertificateKey;
use crate::store::rows::{CertificateLookup, Epochs};
use crate::store::sql::{Row, sql};

impl Store {
    pub async fn find_certificate(&self, kind: Kind, name: &Name) -> Result<CertificateLookup> {
        self.certificate_lookups.submit(Some(CertificateKey { kind, name: name.clone() })).await
    }

    pub async fn get_epochs(&self) -> Result<Epochs> {
        Ok(self.certificate_lookups.submit(None).await?.epochs)
    }

    /// Returns the names with `auto_renew` whose `check_at` has passed, most overdue first.
    pub async fn list_due_for_check(&self, kind: Kind, now: Instant, limit: usize) -> Result<Vec<Name>> {
        let query = "SELECT name FROM certificates WHERE kind = ? AND check_at <= ? ORDER BY check_at LIMIT ?";
        self.fetch_all(sql!(query, kind, now, limit), Row::parse).await
    }

    /// Returns the names with `auto_renew` whose schedule was computed at a time later than `time`.
    pub async fn list_scheduled_after(&self, kind: Kind, time: Instant, limit: usize) -> Result<Vec<Name>> {
        let query = "SELECT name FROM certificates WHERE kind = ? AND scheduled_at > ? AND check_stamp IS NOT NULL
                     ORDER BY scheduled_at LIMIT ?";
        self.fetch_all(sql!(query, kind, time, limit), Row::parse).await
    }

    /// Returns the names with `auto_renew` that were last checked when `issuer` had a stamp other than `issuer_stamp`.
    pub async fn list_with_stale_issuer(
        &self,
        kind: Kind,
        issuer: &Name,
        issuer_stamp: i64,
        limit: usize,
    ) -> Result<Vec<Name>> {
        let select = "SELECT name FROM certificates WHERE kind = ? AND issuer = ? AND check_stamp";
        let mut names = Vec::new();
        for range in [" < ? ORDER BY check_stamp LIMIT ?", " > ? ORDER BY check_stamp LIMIT ?"] {
            let query = sql!(select, kind, issuer).append(sql!(range, issuer_stamp, limit - names.len()));
            names.extend(self.fetch_all(query, Row::parse::<Name>).await?);
        }
        Ok(names)
    }
}
