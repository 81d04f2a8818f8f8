//! Uncommitted changes to issuers. A change and its effects on all descendants are computed in memory and then
//! committed together, so that no replica sees a partial rotation.

use std::collections::BTreeSet;

use super::record::{IssuerId, IssuerRecord};
use super::snapshot::IssuerSnapshot;
use crate::auth::Caller;
use crate::keys::SigningPool;
use crate::service::clock::Clock;
use crate::service::error::Result;
use crate::service::event::{Event, EventAction, EventKind};
use crate::service::record;
use crate::service::retry::commit;
use crate::spec::{Instant, Reason};
use crate::store::{Collection, Precondition, Store, Write};

pub struct IssuerChangeset<'a> {
    pub(super) store: &'a Store,
    pub(super) pool: &'a SigningPool,
    pub(super) caller: &'a Caller,
    pub(super) clock: &'a Clock,
    /// The time at which the changeset was created.
    pub(super) now: Instant,
    /// The issuers with the changes applied.
    pub(super) snapshot: IssuerSnapshot,
    /// In a dry run, placeholder keys replace new keys and sign all certificates.
    pub(super) dry_run: bool,
    pub(super) write: Write,
    changed: BTreeSet<IssuerId>,
}

impl<'a> IssuerChangeset<'a> {
    pub(super) fn new(
        store: &'a Store,
        pool: &'a SigningPool,
        caller: &'a Caller,
        clock: &'a Clock,
        snapshot: IssuerSnapshot,
    ) -> Self {
        Self {
            store,
            pool,
            caller,
            clock,
            now: clock.now(),
            snapshot,
            dry_run: false,
            write: Write::default(),
            changed: BTreeSet::new(),
        }
    }

    /// Makes the changes part of `write`, so that they share its preconditions.
    pub fn with_write(self, write: Write) -> Self {
        Self { write, ..self }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.changed.is_empty()
    }

    /// Returns a write whose precondition is that no issuer has changed since the snapshot was read.
    pub fn into_write(mut self) -> Result<Write> {
        self.write.require(Precondition::IssuerEpoch(self.snapshot.epoch()));
        for id in &self.changed {
            let collection = Collection::for_issuers(id.kind);
            match self.snapshot.records().get(id) {
                Some(issuer) => {
                    self.write.put_resource(collection, &id.name, &record::encode_verified(&**issuer)?, None)
                }
                None => self.write.delete_resource(collection, &id.name),
            }
        }
        Ok(self.write)
    }

    pub(super) async fn commit(self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { commit(self.store, self.into_write()?).await }
    }

    pub(super) fn clone_record(&self, id: &IssuerId) -> Result<IssuerRecord> {
        Ok((*self.snapshot.require(id.kind, &id.name)?.record).clone())
    }

    /// Deletes the issuer if `record` is `None`.
    pub(super) fn replace_record(&mut self, id: &IssuerId, record: Option<IssuerRecord>) -> Result<()> {
        if self.snapshot.records().get(id).map(|current| &**current) != record.as_ref() {
            self.changed.insert(id.clone());
            self.snapshot.replace(id, record)?;
        }
        Ok(())
    }

    pub(super) fn add_event(&mut self, id: &IssuerId, action: EventAction, reasons: &[Reason]) -> Result<()> {
        let event = Event::new(self.caller, EventKind::for_issuer(id.kind), action).with_reasons(reasons);
        self.write.events.push(event.to_row(self.now, &id.name, None)?);
        Ok(())
    }

    pub(super) fn add_key_event(&mut self, id: &IssuerId, action: EventAction, key_id: &str) -> Result<()> {
        let event =
            Event { key: Some(key_id.into()), ..Event::new(self.caller, EventKind::for_issuer(id.kind), action) };
        self.write.events.push(event.to_row(self.now, &id.name, None)?);
        Ok(())
    }
}
