//! Revokes one certificate, all generations of a name, or all certificates for a compromised key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::auth::Permission;
use crate::service::authentication::RequestContext;
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::issued::{
    IssuedIdentity, NameRevocation, add_revocations, find_accessible_by_serial, is_accessible, list_relied_on_for_key,
    needs_revocation,
};
use crate::service::issuers::{IssuerManager, mark_revoked};
use crate::service::priority::{Prepared, commit_with_priority};
use crate::service::reconcile_result::ChangeStatus;
use crate::service::record;
use crate::service::retry::commit;
use crate::spec::{KeyId, Name, RevocationReason};
use crate::store::{Kind, Precondition, Revocation, Store};

const KEYS_PER_COMMIT: usize = 256;

pub struct Revoker {
    store: Arc<Store>,
    clock: Clock,
    issuers: Arc<IssuerManager>,
}

pub struct RevocationResult {
    pub status: ChangeStatus,
    /// All serials that the request covers, including those that were already revoked.
    pub serials: BTreeSet<String>,
}

#[derive(Clone, Copy)]
enum Selector<'a> {
    Serial(&'a str),
    CompromisedKeys(&'a [KeyId]),
}

#[derive(Clone, Copy)]
struct RevocationRequest<'a> {
    kind: Kind,
    selector: Selector<'a>,
    reason: RevocationReason,
}

struct RevocationPass {
    result: RevocationResult,
    reported_new_keys: bool,
}

impl Revoker {
    pub(in crate::service) fn new(store: &Arc<Store>, clock: &Clock, issuers: &Arc<IssuerManager>) -> Self {
        Self { store: store.clone(), clock: clock.clone(), issuers: issuers.clone() }
    }

    pub async fn revoke_serial(
        &self,
        context: &RequestContext,
        kind: Kind,
        serial: &str,
        reason: RevocationReason,
    ) -> Result<RevocationResult> {
        self.revoke(context, serial, RevocationRequest { kind, selector: Selector::Serial(serial), reason }).await
    }

    /// Revokes every unexpired generation of `name`, even if the name was deleted.
    pub async fn revoke_name(
        &self,
        context: &RequestContext,
        kind: Kind,
        name: &Name,
        reason: RevocationReason,
    ) -> Result<RevocationResult> {
        let revocation = Revocation { revoked_at: self.clock.now(), reason };
        let generations =
            NameRevocation { store: &self.store, kind, name, revocation, settled_now: self.clock.settled_now() };
        let prepare = |context: RequestContext| async move {
            let mut write = context.begin_write()?;
            let revision = self.store.find_certificate(kind, name).await?.row.revision;
            write.require(Precondition::CertificateRevision { kind, name: name.clone(), revision });
            let page = generations.add_first_page(context.caller(), &mut write).await?;
            Ok(Prepared { write: (page.newly_revoked_count > 0).then_some(write), output: page })
        };
        let first_page = commit_with_priority(&self.store, context, name, prepare).await?;
        let mut result = RevocationResult { status: ChangeStatus::Unchanged, serials: BTreeSet::new() };
        let list_keys = |certificates: &[IssuedIdentity]| {
            let keys = certificates.iter().map(|identity| identity.key);
            BTreeSet::from_iter(keys.filter(|_| reason == RevocationReason::KeyCompromise))
        };
        // The newest keys are reported first, so that a long history does not delay that.
        let newest_keys = list_keys(&first_page.certificates);
        self.report_keys(context, kind, name, &newest_keys, &mut result).await?;
        let revoked = generations.commit_other_pages(context, first_page).await?;
        if revoked.accessible_count == 0 {
            return Err(Error::NotFound { kind: "certificate", name: name.clone() });
        }
        if revoked.certificates.is_empty() && revoked.import_count > 0 {
            return Err(Error::ImportNotRevocable);
        }
        self.report_keys(context, kind, name, &(&list_keys(&revoked.certificates) - &newest_keys), &mut result).await?;
        if revoked.newly_revoked_count > 0 {
            result.status = ChangeStatus::Changed;
        }
        result.serials.extend(revoked.certificates.into_iter().map(|identity| identity.serial));
        Ok(result)
    }

    /// Reports `keys` as compromised, and adds the certificates for them to `result`.
    async fn report_keys(
        &self,
        context: &RequestContext,
        kind: Kind,
        name: &Name,
        keys: &BTreeSet<KeyId>,
        result: &mut RevocationResult,
    ) -> Result<()> {
        let reason = RevocationReason::KeyCompromise;
        for keys in Vec::from_iter(keys.iter().copied()).chunks(KEYS_PER_COMMIT) {
            let request = RevocationRequest { kind, selector: Selector::CompromisedKeys(keys), reason };
            let RevocationResult { status, serials } = self.revoke(context, name.as_str(), request).await?;
            result.serials.extend(serials);
            if status.is_changed() {
                result.status = status;
            }
        }
        Ok(())
    }

    async fn revoke(
        &self,
        context: &RequestContext,
        subject: &str,
        request: RevocationRequest<'_>,
    ) -> Result<RevocationResult> {
        let first = context.retry_on_conflict(subject, |context| self.run_pass(context, request)).await?;
        if !first.reported_new_keys {
            return Ok(first.result);
        }
        // A reported key cannot be certified any more, but it may have been between the lookup and the commit.
        let attempt = |context| async move {
            match self.run_pass(context, request).await? {
                RevocationPass { reported_new_keys: true, .. } => Err(Error::WriteConflict),
                RevocationPass { result, .. } => Ok(RevocationResult { status: ChangeStatus::Changed, ..result }),
            }
        };
        context.retry_on_conflict(subject, attempt).await
    }

    async fn run_pass(&self, context: RequestContext, request: RevocationRequest<'_>) -> Result<RevocationPass> {
        let (caller, RevocationRequest { kind, selector, reason }) = (context.caller(), request);
        caller.require_action(Permission::Revoke)?;
        let mut by_id = BTreeMap::new();
        let compromised_keys = match selector {
            Selector::Serial(serial) => {
                let issued = find_accessible_by_serial(&self.store, caller, Permission::Revoke, kind, serial).await?;
                let key = IssuedIdentity::decode(&issued)?.key;
                by_id.insert(issued.id, issued);
                Vec::from_iter((reason == RevocationReason::KeyCompromise).then_some(key))
            }
            Selector::CompromisedKeys(keys) => keys.to_vec(),
        };
        let scope = record::encode(&caller.scope())?;
        let mut unreported_keys = Vec::new();
        for key in compromised_keys {
            let mut with_same_key = list_relied_on_for_key(&self.store, kind, key, self.clock.settled_now()).await?;
            with_same_key.retain(|issued| is_accessible(caller, issued));
            by_id.extend(with_same_key.into_iter().map(|issued| (issued.id, issued)));
            if !self.store.list_compromise_scopes(key).await?.contains(&scope) {
                unreported_keys.push(key);
            }
        }
        let certificates: Vec<_> = by_id.into_values().collect();
        let serials =
            certificates.iter().map(|issued| Ok(IssuedIdentity::decode(issued)?.serial)).collect::<Result<_>>()?;
        let reported_new_keys = !unreported_keys.is_empty();
        if !reported_new_keys && !certificates.iter().any(|issued| needs_revocation(issued, reason)) {
            return Ok(RevocationPass {
                result: RevocationResult { status: ChangeStatus::Unchanged, serials },
                reported_new_keys,
            });
        }
        let mut write = context.begin_write()?;
        if certificates.iter().any(|issued| issued.row.name.is_none()) {
            let mut changeset = self.issuers.begin_changeset(caller).await?.with_write(write);
            mark_revoked(&mut changeset, &certificates)?;
            write = changeset.into_write()?;
        }
        add_revocations(&mut write, caller, kind, &certificates, Revocation { revoked_at: self.clock.now(), reason })?;
        for key in unreported_keys {
            write.report_compromise(key, &scope);
        }
        commit(&self.store, write).await?;
        Ok(RevocationPass { result: RevocationResult { status: ChangeStatus::Changed, serials }, reported_new_keys })
    }
}
