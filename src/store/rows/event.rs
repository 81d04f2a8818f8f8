//! The `events` table. Ids are allocated under the write lock, so they are in commit order and a reader skips none.

use crate::spec::{Instant, Name};
use crate::store::sql::{Value, values};

pub struct EventRow {
    pub time: Instant,
    pub name: Name,
    /// The policy of the affected certificate, which determines who may read the event.
    pub policy: Option<Name>,
    pub record: String,
}

impl EventRow {
    pub(in crate::store) const INSERT: &str = "INSERT INTO events (id, time, name, policy, record) ?";

    pub(in crate::store) fn to_values(&self, id: i64) -> Vec<Value> {
        values![id, self.time, &self.name, self.policy.as_ref(), &self.record]
    }
}
