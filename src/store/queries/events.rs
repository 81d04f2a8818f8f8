//! Reads the event log.

use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::rows::EventRow;
use crate::store::sql::{Row, sql};

pub struct EventEntry {
    pub id: i64,
    pub row: EventRow,
}

impl Store {
    pub async fn list_events(&self, after_id: i64, limit: usize) -> Result<Vec<EventEntry>> {
        let query = "SELECT id, time, name, policy, record FROM events WHERE id > ? ORDER BY id LIMIT ?";
        let decode = |row: &mut Row| {
            let (id, time) = (row.read()?, row.read_instant()?);
            let row = EventRow { time, name: row.parse()?, policy: row.parse_nullable()?, record: row.read()? };
            Ok(EventEntry { id, row })
        };
        self.fetch_all(sql!(query, after_id, limit), decode).await
    }
}
