//! The use cases. A request flows one way: parse, normalize, authorize, decide, sign, commit, answer.

mod apply;
pub mod certificates;
mod clock;
mod directory;
mod error;
mod events;
mod import;
pub mod issuers;
mod locks;
mod master_key;
mod metrics;
mod page;
mod publish;
mod put;
mod record;
mod resources;
mod retention;
mod session;
mod setup;
mod summary;
mod upkeep;
mod vault;
mod workers;

use std::sync::{Arc, atomic::AtomicI64};

pub use apply::{Applied, Entries, MOST_DOCUMENT_BYTES, MOST_ENTRIES};
pub use clock::Clock;
pub use error::{Code, Error, Result};
pub use events::{Event, EventAction, EventKind, EventPage};
pub use page::{Page, PageRequest};
pub use publish::{CrlChoice, Published};
pub use put::{Document, Outcome, Precondition, Put, Reissue, Verdict};
pub use record::Sent;
pub use resources::{Resource, ResourceStatus};
pub use retention::{AfterEnd, Retention};
pub use session::Session;
pub use summary::Summary;
pub use vault::Vault;

use crate::access::KeyCache;
use crate::spec::{Instant, Name};
use crate::store::{Kind, Store};
use locks::{Latest, Locks};

pub struct Service {
    store: Store,
    clock: Clock,
    vault: Vault,
    /// With no last slash.
    public_url: Option<String>,
    issuers: Latest<issuers::Issuers>,
    directory: Latest<directory::Directory>,
    provider_keys: Arc<KeyCache>,
    published: publish::Cache,
    workers: workers::Workers,
    activity: [metrics::Activity; 2],
    /// These spare one process from racing itself. Correctness rests on the store's compare-and-swap alone.
    name_turns: Locks<(Kind, Name)>,
    issuer_turn: tokio::sync::Mutex<()>,
    /// The issuer epoch up to which the renewer has found nothing left to do.
    swept_epoch: AtomicI64,
    retention: Retention,
    sweep: tokio::sync::Mutex<retention::Sweep>,
}

impl Service {
    pub fn new(store: Store, vault: Vault, clock: Clock, public_url: Option<String>) -> Self {
        Self {
            store,
            clock,
            vault,
            public_url,
            issuers: Latest::default(),
            directory: Latest::default(),
            provider_keys: Arc::default(),
            published: publish::Cache::default(),
            workers: workers::Workers::default(),
            activity: Default::default(),
            name_turns: Locks::default(),
            issuer_turn: tokio::sync::Mutex::default(),
            swept_epoch: AtomicI64::new(-1),
            retention: Retention::default(),
            sweep: retention::Sweep::START.into(),
        }
    }

    pub fn now(&self) -> Instant {
        self.clock.now()
    }

    /// Whether the database answers and the master key fits it.
    pub async fn check_ready(&self) -> Result<()> {
        self.current_issuers().await.map(drop)
    }

    pub async fn close(&self) {
        self.store.close().await;
    }
}
