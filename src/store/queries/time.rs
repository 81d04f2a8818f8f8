//! The times in the database that the system clock can be compared with.

use crate::spec::Instant;
use crate::store::database::Database;
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::sql::{Row, sql};

impl Store {
    /// Returns `None` on SQLite, which has no clock of its own.
    pub async fn find_server_time(&self) -> Result<Option<Instant>> {
        if !matches!(self.database, Database::Postgres(..)) {
            return Ok(None);
        }
        self.fetch_first(sql!("SELECT CAST(extract(epoch FROM clock_timestamp()) AS BIGINT)"), Row::read_instant).await
    }

    pub async fn find_last_event_time(&self) -> Result<Option<Instant>> {
        self.fetch_first(sql!("SELECT time FROM events ORDER BY id DESC LIMIT 1"), Row::read_instant).await
    }
}
