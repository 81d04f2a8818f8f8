//! Applies the sections of a document in dependency order.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::document::{ApplyDocument, Entry, sort_parents_first};
use super::result::{ApplyEntries, ApplyResult};
use crate::keys::{BatchPermits, QueuePolicy};
use crate::policy::{Policy, PolicySpec};
use crate::service::activity::ActivityCounters;
use crate::service::authentication::RequestContext;
use crate::service::certificates::{CertificateKind, CertificateManager, CertificateStatus, DryRunState};
use crate::service::error::{Error, Result};
use crate::service::issuers::{IssuerManager, IssuerStatus};
use crate::service::put::{PutOutcome, PutRequest};
use crate::service::resource_record::{Resource, ResourceStatus};
use crate::service::resources::ResourceManager;
use crate::spec::FieldErrors;
use crate::store::Kind;

/// Concurrent entries share queries and commits.
const MAX_CONCURRENT_CERTIFICATES: usize = 256;
const MAX_CONCURRENT_RESOURCES: usize = 4;

pub struct Applier {
    issuers: Arc<IssuerManager>,
    resources: Arc<ResourceManager>,
    certificates: Arc<CertificateManager>,
    activity: Arc<ActivityCounters>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ApplyMode {
    DryRun,
    Commit,
}

/// One pass over the document.
struct ApplyPass {
    context: RequestContext,
    mode: ApplyMode,
    dry_run_state: DryRunState,
}

impl ApplyPass {
    fn create_request<'a, S>(&self, entry: &'a Entry) -> PutRequest<'a, S> {
        PutRequest { dry_run: self.mode == ApplyMode::DryRun, ..PutRequest::from_body(&entry.name, entry.body) }
    }
}

impl Applier {
    pub(in crate::service) fn new(
        issuers: &Arc<IssuerManager>,
        resources: &Arc<ResourceManager>,
        certificates: &Arc<CertificateManager>,
        activity: &Arc<ActivityCounters>,
    ) -> Self {
        let (issuers, resources) = (issuers.clone(), resources.clone());
        Self { issuers, resources, certificates: certificates.clone(), activity: activity.clone() }
    }

    pub async fn apply(&self, context: &RequestContext, document: &Value, mode: ApplyMode) -> Result<ApplyResult> {
        let document = ApplyDocument::parse(document)?;
        let context = context.with_queue_policy(QueuePolicy::Batch(BatchPermits::default()));
        let dry_run_result = self.run_pass(&context, &document, ApplyMode::DryRun, ApplyResult::default()).await?;
        dry_run_result.reject_fatal_errors(&document.structure_errors)?;
        match mode {
            ApplyMode::DryRun => Ok(dry_run_result),
            ApplyMode::Commit => self.run_pass(&context, &document, mode, dry_run_result).await,
        }
    }

    async fn run_pass(
        &self,
        context: &RequestContext,
        document: &ApplyDocument<'_>,
        mode: ApplyMode,
        dry_run_result: ApplyResult,
    ) -> Result<ApplyResult> {
        let [x509_issuers, ssh_issuers, policies, provisioners, x509, ssh] = &document.sections;
        let mut pass = ApplyPass { context: context.clone(), mode, dry_run_state: DryRunState::default() };
        let mut result = ApplyResult {
            x509_issuers: self.apply_issuers(&mut pass, Kind::X509, x509_issuers).await,
            ssh_issuers: self.apply_issuers(&mut pass, Kind::Ssh, ssh_issuers).await,
            policies: self.apply_resources(&pass, policies).await,
            provisioners: self.apply_resources(&pass, provisioners).await,
            ..ApplyResult::default()
        };
        for Entry { name, body } in policies.iter().filter(|_| mode == ApplyMode::DryRun) {
            let spec = body.get("spec").unwrap_or(&Value::Null);
            if let Ok(spec) = FieldErrors::collect(|errors| PolicySpec::parse(spec, errors)) {
                pass.dry_run_state.policies.insert(name.clone(), Arc::new(Policy::new(name.clone(), spec)));
            }
        }
        // If the caller has lost its access, each certificate fails by itself, and the committed entries are reported.
        let is_state_unchanged = context.refresh().await.is_ok_and(|current| current.epochs() == context.epochs());
        // Certificates that were up to date in the dry run are not checked again, unless an epoch has changed.
        let reusable = if is_state_unchanged { dry_run_result } else { ApplyResult::default() };
        result.x509_certificates = self.apply_certificates(&pass, x509, reusable.x509_certificates).await;
        result.ssh_certificates = self.apply_certificates(&pass, ssh, reusable.ssh_certificates).await;
        result.x509_certificates.values_mut().for_each(|entry| attribute_to_failed_issuer(entry, &result.x509_issuers));
        result.ssh_certificates.values_mut().for_each(|entry| attribute_to_failed_issuer(entry, &result.ssh_issuers));
        Ok(result)
    }

    async fn apply_issuers(
        &self,
        pass: &mut ApplyPass,
        kind: Kind,
        section: &[Entry<'_>],
    ) -> ApplyEntries<IssuerStatus> {
        let mut entries = ApplyEntries::new();
        for entry in sort_parents_first(section) {
            let (request, overlay) = (pass.create_request(entry), &mut pass.dry_run_state.issuers);
            let mut outcome = self.issuers.put_with_overlay(&pass.context, kind, &request, overlay).await;
            attribute_to_failed_issuer(&mut outcome, &entries);
            entries.insert(entry.name.clone(), outcome);
        }
        entries
    }

    async fn apply_resources<R: Resource>(
        &self,
        pass: &ApplyPass,
        section: &[Entry<'_>],
    ) -> ApplyEntries<ResourceStatus<R>> {
        let mut puts = Vec::new();
        for entry in section {
            puts.push(async move {
                (entry.name.clone(), self.resources.put(&pass.context, &pass.create_request(entry)).await)
            });
        }
        stream::iter(puts).buffer_unordered(MAX_CONCURRENT_RESOURCES).collect().await
    }

    /// `entries` contains the outcomes of the dry run, if they are still valid.
    async fn apply_certificates<K: CertificateKind>(
        &self,
        pass: &ApplyPass,
        section: &[Entry<'_>],
        mut entries: ApplyEntries<CertificateStatus<K>>,
    ) -> ApplyEntries<CertificateStatus<K>> {
        entries.retain(|_, entry| {
            entry
                .as_ref()
                .is_ok_and(|outcome| outcome.document.status.as_ref().is_some_and(|status| status.is_up_to_date))
        });
        let record_activity = |entry: &Result<PutOutcome<_>>| match entry {
            Ok(outcome) if pass.mode == ApplyMode::Commit => self.activity.record(K::KIND, &outcome.result),
            _ => {}
        };
        entries.values().for_each(record_activity);
        let mut pending =
            section.iter().filter(|entry| !entries.contains_key(&entry.name)).collect::<Vec<_>>().into_iter();
        let mut running = stream::FuturesUnordered::new();
        loop {
            for entry in pending.by_ref().take(MAX_CONCURRENT_CERTIFICATES - running.len()) {
                running.push(async move {
                    let request = pass.create_request(entry);
                    (
                        entry.name.clone(),
                        self.certificates.reconcile(&pass.context, Some(&pass.dry_run_state), &request, None).await,
                    )
                });
            }
            let Some((name, outcome)) = running.next().await else { return entries };
            record_activity(&outcome);
            entries.insert(name, outcome);
            // Yields, so that one request does not monopolize a runtime thread.
            tokio::task::consume_budget().await;
        }
    }
}

/// A reference to an issuer whose entry in the same document failed is a dependency failure, not an invalid spec.
fn attribute_to_failed_issuer<S>(entry: &mut Result<PutOutcome<S>>, issuers: &ApplyEntries<IssuerStatus>) {
    if let Err(Error::UnknownIssuer { issuer, .. }) = entry
        && issuers.get(issuer).is_some_and(Result::is_err)
    {
        *entry = Err(Error::IssuerEntryFailed { issuer: issuer.clone() });
    }
}
