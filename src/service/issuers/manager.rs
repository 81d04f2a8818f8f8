//! The operations on issuers.

use std::sync::Arc;

use super::changeset::IssuerChangeset;
use super::issuer::Issuer;
use super::lifecycle::{reconcile_subtree, retire_key, revoke_in_parent};
use super::put::{UsageCheck, put_issuer};
use super::record::{IssuerId, KeyState};
use super::registry::IssuerRegistry;
use super::request::IssuerRequest;
use super::snapshot::IssuerSnapshot;
use super::status::IssuerStatus;
use crate::auth::Caller;
use crate::keys::SigningPool;
use crate::service::authentication::RequestContext;
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::event::EventAction;
use crate::service::page::{Page, PageRequest};
use crate::service::put::{Document, DocumentPrecondition, PutOutcome, PutRequest, check_precondition};
use crate::service::reconcile_result::{ChangeStatus, ReconcileResult};
use crate::spec::{Name, RawSpec};
use crate::store::{Kind, Precondition, Store, Write};

pub struct IssuerManager {
    store: Arc<Store>,
    clock: Clock,
    registry: Arc<IssuerRegistry>,
    pool: Arc<SigningPool>,
    /// Only avoids conflicts within this process; correctness depends on the issuer epoch precondition.
    write_lock: tokio::sync::Mutex<()>,
}

struct PutAttempt {
    result: ReconcileResult,
    /// The stored issuer after the attempt.
    issuer: Option<Arc<Issuer>>,
    /// The issuers that a dry run would have written.
    simulated: Option<Arc<IssuerSnapshot>>,
}

impl IssuerManager {
    pub(in crate::service) fn new(
        store: &Arc<Store>,
        clock: &Clock,
        registry: &Arc<IssuerRegistry>,
        pool: &Arc<SigningPool>,
    ) -> Self {
        let (store, clock, registry, pool) = (store.clone(), clock.clone(), registry.clone(), pool.clone());
        Self { store, clock, registry, pool, write_lock: tokio::sync::Mutex::default() }
    }

    pub async fn put(
        &self,
        context: &RequestContext,
        kind: Kind,
        request: &PutRequest<'_, IssuerStatus>,
        usage_check: UsageCheck,
    ) -> Result<PutOutcome<IssuerStatus>> {
        self.execute_put(context, kind, request, usage_check, &mut None).await
    }

    /// A dry run starts from `overlay`, if it is set, and stores its result there for the next dry run.
    pub(in crate::service) async fn put_with_overlay(
        &self,
        context: &RequestContext,
        kind: Kind,
        put: &PutRequest<'_, IssuerStatus>,
        overlay: &mut Option<Arc<IssuerSnapshot>>,
    ) -> Result<PutOutcome<IssuerStatus>> {
        self.execute_put(context, kind, put, UsageCheck::Enforce, overlay).await
    }

    async fn execute_put(
        &self,
        context: &RequestContext,
        kind: Kind,
        put: &PutRequest<'_, IssuerStatus>,
        usage_check: UsageCheck,
        overlay: &mut Option<Arc<IssuerSnapshot>>,
    ) -> Result<PutOutcome<IssuerStatus>> {
        context.caller().require_admin()?;
        let request = IssuerRequest::parse(&self.pool, kind, put).await?;
        let guard = self.write_lock.lock().await;
        let (parsed, base) = (&request, overlay.as_ref());
        let attempt = |context: RequestContext| async move {
            let stored = self.registry.load_current().await?;
            check_precondition(put.precondition, self.load_document(stored.get(kind, put.name))).await?;
            let mut changeset = self
                .create_changeset(context.caller(), (**base.unwrap_or(&stored)).clone())
                .with_write(begin_admin_write(&context)?);
            changeset.dry_run = put.dry_run;
            let result = put_issuer(&mut changeset, parsed, usage_check).await?;
            if put.dry_run {
                let simulated = (!changeset.is_empty()).then(|| Arc::new(changeset.snapshot));
                return Ok(PutAttempt { result, issuer: stored.get(kind, put.name).cloned(), simulated });
            }
            let issuer = changeset.snapshot.get(kind, put.name).cloned();
            changeset.commit().await?;
            Ok(PutAttempt { result, issuer, simulated: None })
        };
        let PutAttempt { result, issuer, simulated } = context.retry_on_conflict(put.name, attempt).await?;
        drop(guard);
        *overlay = simulated.or(overlay.take());
        let status = self.load_document(issuer.as_ref()).await?.and_then(|document| document.status);
        Ok(PutOutcome { document: Document { name: request.id.name, raw: request.raw, status }, result, secret: None })
    }

    pub async fn get(&self, context: &RequestContext, kind: Kind, name: &Name) -> Result<Document<IssuerStatus>> {
        context.caller().require_admin()?;
        let snapshot = self.registry.load_current().await?;
        self.load_counted_document(snapshot.require(kind, name)?).await
    }

    pub async fn list(
        &self,
        context: &RequestContext,
        kind: Kind,
        page: &PageRequest,
    ) -> Result<Page<Document<IssuerStatus>>> {
        context.caller().require_admin()?;
        let (snapshot, now) = (self.registry.load(context.epochs().issuers).await?, self.clock.now());
        let first_name: Option<Name> = page.decode_cursor(snapshot.encryptor())?;
        let mut issuers = snapshot
            .by_name(kind)
            .values()
            .filter(|issuer| first_name.as_ref().is_none_or(|first| issuer.name >= *first));
        let items = issuers.by_ref().take(page.limit).map(|issuer| issuer.to_document(now)).collect::<Result<_>>()?;
        Page::new(items, issuers.next().map(|issuer| &issuer.name), snapshot.encryptor())
    }

    pub async fn delete(
        &self,
        context: &RequestContext,
        kind: Kind,
        name: &Name,
        usage_check: UsageCheck,
        precondition: DocumentPrecondition<'_, IssuerStatus>,
    ) -> Result<()> {
        context.caller().require_admin()?;
        let id = &IssuerId::new(kind, name);
        let _guard = self.write_lock.lock().await;
        context
            .retry_on_conflict(name, |context| async move {
                let mut changeset =
                    self.begin_changeset(context.caller()).await?.with_write(begin_admin_write(&context)?);
                check_precondition(precondition, self.load_document(changeset.snapshot.get(kind, name))).await?;
                if let Some(child) = changeset.snapshot.list_children(id).into_iter().next() {
                    return Err(Error::IssuerHasChild { issuer: name.clone(), child: child.name });
                }
                let now = self.clock.settled_now();
                for key in changeset.clone_record(id)?.keys {
                    if usage_check == UsageCheck::Enforce {
                        if self.store.has_unexpired_certificate(&key.id, now).await? {
                            return Err(Error::IssuerHasUnexpiredCertificates { issuer: name.clone() });
                        }
                        changeset
                            .write
                            .require(Precondition::NoUnexpiredCertificate { issuer_key: key.id.clone(), now });
                    }
                    revoke_in_parent(&mut changeset, id, &key).await?;
                }
                changeset.replace_record(id, None)?;
                changeset.add_event(id, EventAction::Deleted, &[])?;
                changeset.commit().await
            })
            .await
    }

    pub async fn retire_key(
        &self,
        context: &RequestContext,
        kind: Kind,
        name: &Name,
        key_id: &str,
        usage_check: UsageCheck,
    ) -> Result<ChangeStatus> {
        context.caller().require_admin()?;
        let _guard = self.write_lock.lock().await;
        context
            .retry_on_conflict(name, |context| async move {
                let mut changeset =
                    self.begin_changeset(context.caller()).await?.with_write(begin_admin_write(&context)?);
                match changeset.snapshot.require(kind, name)?.require_key(key_id)?.state() {
                    KeyState::Retired => return Ok(ChangeStatus::Unchanged),
                    KeyState::Previous => {}
                    state => return Err(Error::KeyNotReplaced { state: state.as_str() }),
                }
                // A replaced key signs no more certificates, so the count cannot rise and needs no precondition.
                if usage_check == UsageCheck::Enforce
                    && let count @ 1.. = self.store.count_live_certificates(key_id, self.clock.settled_now()).await?
                {
                    return Err(Error::KeyHasLiveCertificates { count });
                }
                retire_key(&mut changeset, &IssuerId::new(kind, name), key_id).await?;
                changeset.commit().await?;
                Ok(ChangeStatus::Changed)
            })
            .await
    }

    /// Retires `unused_key_ids`, and activates and recertifies the keys that are due, in one attempt.
    pub(in crate::service) async fn reconcile(&self, kind: Kind, name: &Name, unused_key_ids: &[&str]) -> Result<()> {
        let (caller, id) = (Caller::server(), IssuerId::new(kind, name));
        let _guard = self.write_lock.lock().await;
        let mut changeset = self.begin_changeset(&caller).await?;
        for key_id in unused_key_ids {
            if changeset.snapshot.require(kind, name)?.require_key(key_id)?.state() == KeyState::Previous {
                retire_key(&mut changeset, &id, key_id).await?;
            }
        }
        let reasons = reconcile_subtree(&mut changeset, &id)?;
        if !reasons.is_empty() {
            changeset.add_event(&id, EventAction::Reissued, &reasons)?;
        }
        changeset.commit().await
    }

    /// Returns the write that creates `issuers` as the built-in issuers of an uninitialized database.
    pub(in crate::service) async fn create_built_in(
        &self,
        empty: IssuerSnapshot,
        issuers: &[BuiltInIssuer],
    ) -> Result<Write> {
        let caller = Caller::server();
        let mut changeset = self.create_changeset(&caller, empty);
        for BuiltInIssuer { kind, name, spec } in issuers {
            let request = IssuerRequest::parse(&self.pool, *kind, &PutRequest::<()>::from_spec(name, spec)).await?;
            put_issuer(&mut changeset, &IssuerRequest { built_in: true, ..request }, UsageCheck::Enforce).await?;
        }
        changeset.into_write()
    }

    pub(in crate::service) async fn begin_changeset<'a>(&'a self, caller: &'a Caller) -> Result<IssuerChangeset<'a>> {
        Ok(self.create_changeset(caller, (*self.registry.load_current().await?).clone()))
    }

    fn create_changeset<'a>(&'a self, caller: &'a Caller, snapshot: IssuerSnapshot) -> IssuerChangeset<'a> {
        IssuerChangeset::new(&self.store, &self.pool, caller, &self.clock, snapshot)
    }

    async fn load_document(&self, issuer: Option<&Arc<Issuer>>) -> Result<Option<Document<IssuerStatus>>> {
        let Some(issuer) = issuer else { return Ok(None) };
        self.load_counted_document(issuer).await.map(Some)
    }

    /// Returns the document of `issuer` with `live_certificates` set for each key.
    async fn load_counted_document(&self, issuer: &Issuer) -> Result<Document<IssuerStatus>> {
        let now = self.clock.now();
        let mut document = issuer.to_document(now)?;
        for key in document.status.iter_mut().flat_map(|status| &mut status.keys) {
            key.live_certificates = Some(self.store.count_live_certificates(&key.id, now).await?);
        }
        Ok(document)
    }
}

fn begin_admin_write(context: &RequestContext) -> Result<Write> {
    context.caller().require_admin()?;
    context.begin_write()
}

pub struct BuiltInIssuer {
    pub kind: Kind,
    pub name: Name,
    pub spec: RawSpec,
}
