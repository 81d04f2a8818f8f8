//! Creates, reads, updates and deletes policies, provisioners and tokens.

use std::sync::Arc;

use super::authentication::RequestContext;
use super::clock::Clock;
use super::error::{Error, Result};
use super::event::{Event, EventAction};
use super::issuers::IssuerRegistry;
use super::page::{Page, PageRequest};
use super::put::{Document, DocumentPrecondition, PutOutcome, PutRequest, check_precondition};
use super::reconcile_result::ReconcileResult;
use super::record;
use super::resource_record::{Resource, ResourceRecord, ResourceStatus};
use super::retry::commit;
use crate::auth::{generate_token_secret, hash_token_secret};
use crate::pki::random::generate_bytes;
use crate::spec::{DiffInput, Name, ParsedEnvelope, diff};
use crate::store::{Collection, Precondition, ResourceRow, Store, Write};

pub struct ResourceManager {
    store: Arc<Store>,
    clock: Clock,
    /// Provides the key that encrypts cursors.
    registry: Arc<IssuerRegistry>,
}

/// A stored resource, and a write whose precondition is that the resource is unchanged.
struct Update<R> {
    stored: Option<ResourceRecord<R>>,
    write: Write,
}

impl ResourceManager {
    pub(super) fn new(store: &Arc<Store>, clock: &Clock, registry: &Arc<IssuerRegistry>) -> Self {
        Self { store: store.clone(), clock: clock.clone(), registry: registry.clone() }
    }

    pub async fn put<R: Resource>(
        &self,
        context: &RequestContext,
        request: &PutRequest<'_, ResourceStatus<R>>,
    ) -> Result<PutOutcome<ResourceStatus<R>>> {
        context.caller().require_admin()?;
        let ParsedEnvelope { envelope, spec } = request.parse_envelope(|envelope, errors| {
            envelope.secrets.reject_if_present(errors);
            R::parse_spec(&envelope.raw.spec, errors)
        })?;
        let (name, raw) = (request.name, &envelope.raw);
        let spec = &spec;
        context
            .retry_on_conflict(name, |context| async move {
                let now = self.clock.system_now();
                let Update { stored, mut write } = self.begin_update::<R>(&context, name, request.precondition).await?;
                let result = stored.as_ref().map_or(ReconcileResult::CREATED, |stored| {
                    let before = DiffInput { spec: &stored.normalized, labels: &stored.raw.labels() };
                    ReconcileResult::for_existing(Vec::new(), diff(before, DiffInput { spec, labels: &raw.labels() }))
                });
                if request.dry_run || stored.as_ref().is_some_and(|stored| stored.raw == *raw && !result.changed()) {
                    let status = stored.and_then(|stored| stored.into_document(name, now).status);
                    let document = Document { name: name.clone(), raw: raw.clone(), status };
                    return Ok(PutOutcome { document, result, secret: None });
                }
                let secret = (stored.is_none() && R::COLLECTION == Collection::Tokens).then(generate_token_secret);
                let secret_hash = secret.as_ref().map(|secret| hash_token_secret(secret));
                let created_at = stored.as_ref().map_or(now, |stored| stored.created_at);
                let uid = stored.map_or_else(|| Some(hex::encode(generate_bytes::<8>())), |stored| stored.uid);
                let updated = ResourceRecord { raw: raw.clone(), normalized: spec.clone(), created_at, uid };
                write.put_resource(R::COLLECTION, name, &record::encode_verified(&updated)?, secret_hash.as_ref());
                if let Some(action) = EventAction::from_action(result.action) {
                    write.events.push(Event::new(context.caller(), R::EVENT_KIND, action).to_row(now, name, None)?);
                }
                commit(&self.store, write).await?;
                Ok(PutOutcome { document: updated.into_document(name, now), result, secret })
            })
            .await
    }

    pub async fn get<R: Resource>(&self, context: &RequestContext, name: &Name) -> Result<Document<ResourceStatus<R>>> {
        context.caller().require_admin()?;
        let stored = ResourceRecord::load(&self.store, name).await?.ok_or_else(|| not_found::<R>(name))?;
        Ok(stored.into_document(name, self.clock.system_now()))
    }

    pub async fn list<R: Resource>(
        &self,
        context: &RequestContext,
        page: &PageRequest,
    ) -> Result<Page<Document<ResourceStatus<R>>>> {
        context.caller().require_admin()?;
        let issuers = self.registry.load(context.epochs().issuers).await?;
        let first_name: String = page.decode_cursor(issuers.encryptor())?.unwrap_or_default();
        let mut rows = self.store.list_resources(R::COLLECTION, &first_name, page.limit + 1).await?;
        let next = if rows.len() > page.limit { rows.pop().map(|row| row.name) } else { None };
        let decode = |row: ResourceRow| {
            Ok(record::decode::<ResourceRecord<R>>(&row.record)?.into_document(&row.name, self.clock.system_now()))
        };
        Page::new(rows.into_iter().map(decode).collect::<Result<_>>()?, next, issuers.encryptor())
    }

    pub async fn delete<R: Resource>(
        &self,
        context: &RequestContext,
        name: &Name,
        precondition: DocumentPrecondition<'_, ResourceStatus<R>>,
    ) -> Result<()> {
        context
            .retry_on_conflict(name, |context| async move {
                let Update { stored, mut write } = self.begin_update::<R>(&context, name, precondition).await?;
                stored.ok_or_else(|| not_found::<R>(name))?;
                write.delete_resource(R::COLLECTION, name);
                let event = Event::new(context.caller(), R::EVENT_KIND, EventAction::Deleted);
                write.events.push(event.to_row(self.clock.system_now(), name, None)?);
                commit(&self.store, write).await
            })
            .await
    }

    async fn begin_update<R: Resource>(
        &self,
        context: &RequestContext,
        name: &Name,
        precondition: DocumentPrecondition<'_, ResourceStatus<R>>,
    ) -> Result<Update<R>> {
        context.caller().require_admin()?;
        let text = self.store.find_resource(R::COLLECTION, name).await?;
        let stored: Option<ResourceRecord<R>> = text.as_deref().map(record::decode).transpose()?;
        let document = async { Ok(stored.clone().map(|stored| stored.into_document(name, self.clock.system_now()))) };
        check_precondition(precondition, document).await?;
        let mut write = context.begin_write()?;
        write.require(Precondition::ResourceRecord { collection: R::COLLECTION, name: name.clone(), record: text });
        Ok(Update { stored, write })
    }
}

fn not_found<R: Resource>(name: &Name) -> Error {
    Error::NotFound { kind: R::EVENT_KIND.as_str(), name: name.clone() }
}
