//! Applies an issuer PUT to a changeset: creates the issuer, recertifies its key, or rotates it.

use std::cmp::Ordering;

use super::anchor::{changes_anchor, is_rotating_anchor};
use super::certify::{attach_certificate, certify_key, create_key};
use super::changeset::IssuerChangeset;
use super::constraints::check_live_leaves;
use super::identity::{has_initial_key, has_same_identity, resolve_spec};
use super::issuer::Issuer;
use super::key::MAX_CHAIN_LENGTH;
use super::lifecycle::{reconcile_subtree, revoke_in_parent};
use super::record::{CaCertificate, IssuerId, IssuerRecord, KeyRecord, KeyState};
use super::request::IssuerRequest;
use super::snapshot::IssuerSnapshot;
use crate::service::error::{Error, Result};
use crate::service::event::EventAction;
use crate::service::put::ReissueMode;
use crate::service::reconcile_result::ReconcileResult;
use crate::spec::{DiffInput, Origin, Reason, diff};
use crate::store::Precondition;

/// Whether an operation fails if it affects certificates that the issuer signed and that are still valid.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UsageCheck {
    Enforce,
    Skip,
}

pub async fn put_issuer(
    changeset: &mut IssuerChangeset<'_>,
    request: &IssuerRequest,
    usage_check: UsageCheck,
) -> Result<ReconcileResult> {
    let id = &request.id;
    reject_parent_cycle(&changeset.snapshot, request)?;
    let before = changeset.snapshot.get(id.kind, &id.name).cloned();
    let keys = before.as_ref().map(|before| before.record.keys.clone()).unwrap_or_default();
    let mut issuer = IssuerRecord {
        raw: request.raw.clone(),
        spec: resolve_spec(request, keys.last())?,
        built_in: before.as_ref().map_or(request.built_in, |before| before.record.built_in),
        keys,
    };
    let mut reasons = update_keys(changeset, request, &mut issuer).await?;
    let view = issuer.to_view();
    changeset.replace_record(id, Some(issuer))?;
    if let Some(before) = &before {
        check_anchor(changeset, request, before).await?;
        // A pending key's constraints apply to no leaf yet, so the active key is the baseline.
        if let (Ok(active_key), UsageCheck::Enforce, false) = (before.active_key(), usage_check, reasons.is_empty()) {
            check_live_leaves(changeset, id, active_key).await?;
        }
    }
    reasons.extend(reconcile_subtree(changeset, id)?);
    reasons.sort();
    check_subtree(&changeset.snapshot, id)?;
    let result = before.map_or(ReconcileResult::CREATED, |before| {
        let before = DiffInput { spec: before.record.to_view(), labels: &before.record.raw.labels() };
        ReconcileResult::for_existing(reasons, diff(before, DiffInput { spec: view, labels: &request.raw.labels() }))
    });
    request.reissue.check(&result)?;
    if let Some(action) = EventAction::from_action(result.action) {
        changeset.add_event(id, action, &result.reasons)?;
    }
    Ok(result)
}

async fn update_keys(
    changeset: &mut IssuerChangeset<'_>,
    request: &IssuerRequest,
    issuer: &mut IssuerRecord,
) -> Result<Vec<Reason>> {
    let is_initial_key = has_initial_key(&request.id.name, issuer);
    let Some(newest) = issuer.keys.last_mut() else {
        issuer.keys.push(create_key(changeset, request, &issuer.spec).await?);
        return Ok(Vec::new());
    };
    match request.spec.key_version.cmp(&newest.version) {
        Ordering::Less => return Err(Error::KeyVersionDecreased { current_version: newest.version }),
        Ordering::Equal if has_same_identity(request, &issuer.spec.origin, newest)? => {
            return update_certificate(changeset, request, &issuer.spec.origin, newest);
        }
        Ordering::Equal if is_initial_key && is_subtree_unused(changeset, &request.id).await? => {
            revoke_in_parent(changeset, &request.id, newest).await?;
            issuer.keys.clear();
            issuer.built_in = false;
        }
        Ordering::Equal => return Err(Error::KeyVersionRequired { next_version: newest.version + 1 }),
        // A key that has never signed does not need to remain trusted.
        Ordering::Greater if newest.state == KeyState::Pending => {
            revoke_in_parent(changeset, &request.id, newest).await?;
            newest.state = KeyState::Retired;
        }
        Ordering::Greater => {}
    }
    let key = create_key(changeset, request, &issuer.spec).await?;
    if issuer.keys.iter().any(|earlier| earlier.id == key.id) {
        let message = "is higher, but the issuer has used this key before: send a new key";
        return Err(Error::field("spec.key_version", message));
    }
    issuer.keys.push(key);
    Ok(vec![Reason::SpecChanged])
}

/// Keeps `key`, and replaces its certificate if `request` requires that.
fn update_certificate(
    changeset: &mut IssuerChangeset,
    request: &IssuerRequest,
    origin: &Origin,
    key: &mut KeyRecord,
) -> Result<Vec<Reason>> {
    if key.is_revoked() {
        return Err(Error::IssuerRevoked { next_version: key.version + 1 });
    }
    let provided = request.certificates.as_ref().map(CaCertificate::from_bundle);
    let has_new_certificate = provided.is_some() && provided != key.certificate;
    let spec_changed = (has_new_certificate || key.origin != *origin).then_some(Reason::SpecChanged);
    let forced = (request.reissue == ReissueMode::Always).then_some(Reason::Forced);
    let reasons: Vec<_> = spec_changed.into_iter().chain(forced).collect();
    key.origin = origin.clone();
    match key.origin {
        _ if reasons.is_empty() => {}
        Origin::GeneratedX509(_) => certify_key(changeset, &request.id, key, &reasons)?,
        _ if has_new_certificate => attach_certificate(changeset, request, key)?,
        _ => return Err(Error::IssuerNotReissuable),
    }
    Ok(reasons)
}

/// Checks that the trust anchor of `before` changes only by a rotation that sets `activate_after`.
async fn check_anchor(changeset: &mut IssuerChangeset<'_>, request: &IssuerRequest, before: &Issuer) -> Result<()> {
    let id = &request.id;
    let after = changeset.snapshot.require(id.kind, &id.name)?.clone();
    if request.spec.activate_after.is_none() && is_rotating_anchor(&after) {
        return Err(Error::field(
            "spec.activate_after",
            "is required, because this rotation changes a root or an SSH CA key: set the time that verifiers need to \
             learn the new one, or `0s`",
        ));
    }
    let Some((old, new)) = before.keys.last().zip(after.keys.last()) else { return Ok(()) };
    if old.record.public_key != new.record.public_key
        || old.record.version != new.record.version
        || !changes_anchor(old, new)
    {
        return Ok(());
    }
    // A built-in issuer that could be replaced may also be moved under an explicit `parent`.
    let is_movable = new.record.parent().is_some() && has_initial_key(&id.name, &before.record);
    if is_movable && is_subtree_unused(changeset, id).await? {
        return Ok(());
    }
    Err(Error::TrustAnchorChanged { next_version: new.record.version + 1 })
}

/// Returns true if neither `root` nor a descendant has ever signed a leaf, and makes that a precondition of the write.
async fn is_subtree_unused(changeset: &mut IssuerChangeset<'_>, root: &IssuerId) -> Result<bool> {
    for id in changeset.snapshot.list_subtree(root) {
        for key in changeset.clone_record(&id)?.keys {
            if changeset.store.has_leaf_certificate(&key.id).await? {
                return Ok(false);
            }
            changeset.write.require(Precondition::NoLeafCertificate { issuer_key: key.id });
        }
    }
    Ok(true)
}

fn reject_parent_cycle(snapshot: &IssuerSnapshot, request: &IssuerRequest) -> Result<()> {
    if let Origin::GeneratedX509(ca) = &request.spec.origin
        && let Some(parent) = &ca.parent
        && snapshot.list_subtree(&request.id).iter().any(|id| id.name == *parent)
    {
        return Err(Error::field("spec.parent", "is this issuer or one of its descendants, which would create a loop"));
    }
    Ok(())
}

/// Checks that each active or pending key in the subtree of `root` allows the intermediates below it.
fn check_subtree(snapshot: &IssuerSnapshot, root: &IssuerId) -> Result<()> {
    for parent in snapshot.list_subtree(root) {
        let keys = &snapshot.require(parent.kind, &parent.name)?.keys;
        if keys.iter().any(|key| key.intermediates().count() >= MAX_CHAIN_LENGTH - 1) {
            return Err(Error::field("spec.parent", format!("would create a chain of {MAX_CHAIN_LENGTH} or more CAs")));
        }
        let signing_keys = keys
            .iter()
            .filter(|key| matches!(key.state(), KeyState::Active | KeyState::Pending) && key.certificate().is_some());
        for child in snapshot.list_children(&parent) {
            let Origin::GeneratedX509(ca) = &snapshot.require(child.kind, &child.name)?.record.spec.origin else {
                continue;
            };
            for key in signing_keys.clone() {
                key.authority()?.check_subordinate_ca(&ca.subject, ca.path_length).map_err(|cause| {
                    let (child, parent) = (child.name.clone(), parent.name.clone());
                    Error::ChildIssuerNotAllowed { child, parent, cause: Box::new(cause.into()) }
                })?;
            }
        }
    }
    Ok(())
}
