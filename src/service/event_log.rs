//! Lists the audit events that a caller may read.

use std::sync::Arc;

use super::authentication::RequestContext;
use super::error::{Error, Result};
use super::event::Event;
use super::page::PageRequest;
use super::record;
use crate::auth::Permission;
use crate::spec::{Instant, Name};
use crate::store::{EventEntry, Store};

/// The number of events that one page scans for a caller with a limited scope.
const MAX_SCANNED_EVENTS: usize = 4000;

pub struct EventLog {
    store: Arc<Store>,
}

pub struct StoredEvent {
    pub id: i64,
    pub time: Instant,
    pub name: Name,
    pub event: Event,
}

pub struct EventPage {
    pub items: Vec<StoredEvent>,
    /// The value of `after` that continues from this page, also once more events have been written.
    pub cursor: i64,
    pub has_more: bool,
}

impl EventLog {
    pub(super) fn new(store: &Arc<Store>) -> Self {
        Self { store: store.clone() }
    }

    pub async fn list(&self, context: &RequestContext, request: &PageRequest) -> Result<EventPage> {
        let caller = context.caller();
        caller.require_action(Permission::Read)?;
        let after = request.after.as_deref().map_or(Ok(0), str::parse);
        let after =
            after.map_err(|_| Error::parameter("after", "is not the `cursor` or `next` of a page of events"))?;
        let scan_limit = if caller.is_admin() { request.limit + 1 } else { MAX_SCANNED_EVENTS };
        let entries = self.store.list_events(after, scan_limit).await?;
        let mut page = EventPage { items: Vec::new(), cursor: after, has_more: entries.len() == scan_limit };
        for EventEntry { id, row } in entries {
            if caller.can_access(row.name.as_str(), row.policy.as_ref().map(Name::as_str)) {
                if page.items.len() == request.limit {
                    page.has_more = true;
                    break;
                }
                page.items.push(StoredEvent {
                    id,
                    time: row.time,
                    name: row.name,
                    event: record::decode(&row.record)?,
                });
            }
            page.cursor = id;
        }
        Ok(page)
    }
}
