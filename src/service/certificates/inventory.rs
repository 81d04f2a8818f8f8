//! Reads and lists certificates and their history.

use std::sync::Arc;

use futures_util::future::try_join_all;

use super::history::Generation;
use super::kind::CertificateKind;
use super::status::CertificateStatus;
use super::stored::{StoredCertificate, format_label_tag, format_name_tag};
use super::summary::{Summary, summarize};
use crate::auth::Permission;
use crate::service::authentication::RequestContext;
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::issued::{find_accessible_by_serial, is_accessible};
use crate::service::issuers::{DistrustedKeys, IssuerRegistry};
use crate::service::page::{Page, PageRequest};
use crate::service::put::Document;
use crate::spec::{Duration, Name, State};
use crate::store::{CertificateFilter, CertificateLookup, ExpiryPeriods, Kind, NamePage, Store};

pub struct CertificateInventory {
    store: Arc<Store>,
    clock: Clock,
    registry: Arc<IssuerRegistry>,
    distrusted_keys: DistrustedKeys,
}

#[derive(Default)]
pub struct ListFilter {
    /// In normalized form.
    pub san_or_principal: Option<String>,
    pub labels: Vec<Label>,
    pub issuer: Option<Name>,
    pub state: Option<State>,
    pub expires_within: Option<Duration>,
    pub name_prefix: Option<Name>,
}

pub struct Label {
    pub key: String,
    pub value: String,
}

impl CertificateInventory {
    pub(in crate::service) fn new(store: &Arc<Store>, clock: &Clock, registry: &Arc<IssuerRegistry>) -> Self {
        let distrusted_keys = DistrustedKeys::new(store, registry);
        Self { store: store.clone(), clock: clock.clone(), registry: registry.clone(), distrusted_keys }
    }

    pub async fn find(&self, kind: Kind, name: &Name) -> Result<CertificateLookup> {
        Ok(self.store.find_certificate(kind, name).await?)
    }

    pub async fn get<K: CertificateKind>(
        &self,
        context: &RequestContext,
        name: &Name,
        lookup: CertificateLookup,
    ) -> Result<Document<CertificateStatus<K>>> {
        let stored = StoredCertificate::<K>::decode_for(context.caller(), Permission::Read, name, lookup.row)?;
        Ok(stored.into_document(name, &*self.registry.load(lookup.epochs.issuers).await?, self.clock.now()))
    }

    pub async fn list<K: CertificateKind>(
        &self,
        context: &RequestContext,
        filter: ListFilter,
        page: &PageRequest,
    ) -> Result<Page<Document<CertificateStatus<K>>>> {
        let (caller, now) = (context.caller(), self.clock.now());
        caller.require_action(Permission::Read)?;
        let issuers = self.registry.load(context.epochs().issuers).await?;
        let label_tags = filter.labels.iter().map(|label| format_label_tag(&label.key, &label.value));
        let single_policy = caller.scope().map(|scope| scope.policies()).filter(|policies| policies.len() == 1);
        let granted_prefix = caller.scope().map_or("", |scope| scope.name_prefix());
        let requested_prefix = filter.name_prefix.as_ref().map_or("", Name::as_str);
        let store_filter = CertificateFilter {
            tags: filter.san_or_principal.iter().map(|name| format_name_tag(name)).chain(label_tags).collect(),
            issuer: filter.issuer,
            policy: single_policy.and_then(|policies| policies.first().cloned()),
            name_prefix: if granted_prefix.starts_with(requested_prefix) { granted_prefix } else { requested_prefix }
                .into(),
            state: filter.state,
            expires_by: filter.expires_within.map(|duration| now.plus(duration)),
            distrusted_keys: match filter.state {
                None | Some(State::Expired) => Vec::new(),
                Some(_) => self.distrusted_keys.list_ids(issuers.epoch(), K::KIND, now).await?,
            },
        };
        let cursor = page.decode_cursor(issuers.encryptor())?;
        let is_visible = |name: &str, policy: Option<&str>| caller.can_access(name, policy);
        let NamePage { names, next } =
            self.store.list_certificate_names(K::KIND, &store_filter, cursor, page.limit, now, is_visible).await?;
        let lookups = try_join_all(names.iter().map(|name| self.store.find_certificate(K::KIND, name))).await?;
        let mut items = Vec::with_capacity(names.len());
        for (name, lookup) in names.iter().zip(lookups) {
            // It may have been deleted, or transferred to another tenant, since its name was listed.
            if let Some(stored) = StoredCertificate::<K>::decode(lookup.row)?
                && stored.is_accessible(caller, name)
                && filter.san_or_principal.as_ref().is_none_or(|name| stored.has_name(name))
            {
                items.push(stored.into_document(name, &issuers, now));
            }
        }
        Page::new(items, next, issuers.encryptor())
    }

    /// Lists the generations of `name`, newest first, even if the name was deleted.
    pub async fn list_history<K: CertificateKind>(
        &self,
        context: &RequestContext,
        name: &Name,
        page: &PageRequest,
    ) -> Result<Page<Generation<K>>> {
        let caller = context.caller();
        caller.require_access(Permission::Read, name)?;
        let issuers = self.registry.load(context.epochs().issuers).await?;
        let cursor: Option<i64> = page.decode_cursor(issuers.encryptor())?;
        let mut accessible = Vec::new();
        let mut before_generation = Some(cursor.unwrap_or(i64::MAX));
        while let Some(generation) = before_generation.filter(|_| accessible.len() <= page.limit) {
            let rows = self.store.list_history(K::KIND, name, generation, page.limit + 1).await?;
            before_generation = rows.last().filter(|_| rows.len() > page.limit).map(|last| last.row.generation);
            accessible.extend(rows.into_iter().filter(|issued| is_accessible(caller, issued)));
        }
        if accessible.is_empty() && cursor.is_none() {
            return Err(Error::NotFound { kind: "certificate", name: name.clone() });
        }
        let next = accessible.get(page.limit).map(|first_omitted| first_omitted.row.generation + 1);
        let items = accessible.into_iter().take(page.limit).map(|issued| Generation::decode_for(caller, issued));
        Page::new(items.collect::<Result<_>>()?, next, issuers.encryptor())
    }

    pub async fn get_by_serial<K: CertificateKind>(
        &self,
        context: &RequestContext,
        serial: &str,
    ) -> Result<Generation<K>> {
        let caller = context.caller();
        Generation::decode_for(
            caller,
            find_accessible_by_serial(&self.store, caller, Permission::Read, K::KIND, serial).await?,
        )
    }

    pub async fn summarize(
        &self,
        context: &RequestContext,
        kind: Kind,
        period_length: Duration,
        period_count: usize,
    ) -> Result<Summary> {
        context.caller().require_action(Permission::Read)?;
        let periods = ExpiryPeriods { now: self.clock.now(), length: period_length, count: period_count };
        let distrusted_keys = self.distrusted_keys.list_ids(context.epochs().issuers, kind, periods.now).await?;
        summarize(&self.store, context.caller(), kind, periods, &distrusted_keys).await
    }
}
