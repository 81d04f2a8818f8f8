//! Initializes a new database and resets the admin token.

use std::sync::Arc;

use super::clock::Clock;
use super::error::Result;
use super::event::{Event, EventAction, EventKind};
use super::issuers::{BuiltInIssuer, IssuerManager, IssuerRegistry};
use super::reconcile_result::ChangeStatus;
use super::retry::commit;
use crate::auth::{Caller, hash_token_secret};
use crate::spec::{Name, RawSpec, schema};
use crate::store::{Collection, CommitOutcome, Kind, Store, Write};

const ADMIN_TOKEN_NAME: &str = "admin";

pub struct Administrator {
    store: Arc<Store>,
    clock: Clock,
    registry: Arc<IssuerRegistry>,
    issuers: Arc<IssuerManager>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultIssuers {
    Create,
    Skip,
}

impl Administrator {
    pub(super) fn new(
        store: &Arc<Store>,
        clock: &Clock,
        registry: &Arc<IssuerRegistry>,
        issuers: &Arc<IssuerManager>,
    ) -> Self {
        Self { store: store.clone(), clock: clock.clone(), registry: registry.clone(), issuers: issuers.clone() }
    }

    /// Initializes the database in one commit. Returns `Unchanged` if another process initialized it first.
    pub async fn initialize(&self, admin_token: &str, default_issuers: DefaultIssuers) -> Result<ChangeStatus> {
        let empty = self.registry.create_empty()?;
        let master_key_id = empty.encryptor().master_key_id().to_vec();
        let issuers = if default_issuers == DefaultIssuers::Create { list_default_issuers() } else { Vec::new() };
        let mut write = self.issuers.create_built_in(empty, &issuers).await?;
        write.replace_master_key(None, &master_key_id);
        put_admin_token(&mut write, admin_token);
        Ok(match self.store.commit(write).await? {
            CommitOutcome::Committed => ChangeStatus::Changed,
            CommitOutcome::Conflict => ChangeStatus::Unchanged,
        })
    }

    /// The old admin token stops working immediately, on every replica.
    pub async fn reset_admin_token(&self, token: &str) -> Result<()> {
        let mut write = Write::default();
        put_admin_token(&mut write, token);
        let event = Event::new(&Caller::server(), EventKind::Token, EventAction::Reissued);
        let event = event.with_reasons(&["admin_token_reset"]);
        write.events.push(event.to_row(self.clock.now(), &Name::from_static(ADMIN_TOKEN_NAME), None)?);
        commit(&self.store, write).await
    }
}

fn list_default_issuers() -> Vec<BuiltInIssuer> {
    // The subject is omitted, so that each key gets a unique one, also after a rotation of the stored spec.
    let x509 = |name, parent: Option<&str>| {
        let spec = schema::X509IssuerSpec { parent: parent.map(Into::into), ..Default::default() };
        BuiltInIssuer { kind: Kind::X509, name: Name::from_static(name), spec: RawSpec::from_typed(&spec) }
    };
    let ssh = |name| {
        let spec = RawSpec::from_typed(&schema::SshIssuerSpec::default());
        BuiltInIssuer { kind: Kind::Ssh, name: Name::from_static(name), spec }
    };
    vec![x509("root", None), x509("default", Some("root")), ssh("user"), ssh("host")]
}

fn put_admin_token(write: &mut Write, token: &str) {
    let name = Name::from_static(ADMIN_TOKEN_NAME);
    write.put_resource(Collection::AdminToken, &name, "{}", Some(&hash_token_secret(token)));
}
