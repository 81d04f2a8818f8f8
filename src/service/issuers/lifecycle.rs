//! State transitions of issuer keys: activation, recertification, retirement, revocation and re-encryption.

use super::backend::KeyRef;
use super::certify::certify_key;
use super::changeset::IssuerChangeset;
use super::issuer::Issuer;
use super::record::{IssuerId, IssuerRecord, KeyRecord, KeyState};
use super::snapshot::IssuerSnapshot;
use crate::keys::KeyEncryptor;
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::event::EventAction;
use crate::service::issued::{add_revocations, list_unexpired_for_key};
use crate::service::reconcile_result::ChangeStatus;
use crate::spec::{Origin, Reason, RenewBefore, RevocationReason, ValiditySpec, find_renewal_reason};
use crate::store::{IssuedCertificate, Kind, Revocation};

/// Returns true if [`reconcile_subtree`] would change a key of `issuer`.
pub fn has_due_work(snapshot: &IssuerSnapshot, issuer: &Issuer, clock: &Clock) -> bool {
    let is_due =
        |key| is_published_in_future(key, clock) || !list_recertification_reasons(snapshot, key, clock).is_empty();
    issuer.record.keys.iter().any(is_due) || find_key_to_activate(&issuer.record, clock).is_some()
}

/// Activates and recertifies the keys that are due, in `root` and its descendants. Returns the reasons for which any
/// key of `root` was recertified; the caller records that event.
pub fn reconcile_subtree(changeset: &mut IssuerChangeset, root: &IssuerId) -> Result<Vec<Reason>> {
    let root_reasons = reconcile_keys(changeset, root)?;
    for descendant in changeset.snapshot.list_subtree(root).iter().skip(1) {
        let reasons = reconcile_keys(changeset, descendant)?;
        if !reasons.is_empty() {
            changeset.add_event(descendant, EventAction::Reissued, &reasons)?;
        }
    }
    Ok(root_reasons)
}

/// Stops trusting a key.
pub async fn retire_key(changeset: &mut IssuerChangeset<'_>, id: &IssuerId, key_id: &str) -> Result<()> {
    let mut issuer = changeset.clone_record(id)?;
    for key in issuer.keys.iter_mut().filter(|key| key.id == key_id) {
        key.state = KeyState::Retired;
        revoke_in_parent(changeset, id, key).await?;
    }
    changeset.replace_record(id, Some(issuer))?;
    changeset.add_key_event(id, EventAction::KeyRetired, key_id)
}

/// Revokes every unexpired CA certificate that this server signed for `key`. An intermediate is trusted through its
/// parent, so this must accompany the retirement or deletion of its key.
pub async fn revoke_in_parent(changeset: &mut IssuerChangeset<'_>, id: &IssuerId, key: &KeyRecord) -> Result<()> {
    let settled_now = changeset.clock.settled_now();
    let mut certificates = list_unexpired_for_key(changeset.store, id.kind, key.public_key, settled_now).await?;
    certificates.retain(|issued| issued.row.name.is_none());
    let revocation = Revocation { revoked_at: changeset.now, reason: RevocationReason::CessationOfOperation };
    add_revocations(&mut changeset.write, changeset.caller, id.kind, &certificates, revocation)
}

/// Stops each intermediate from signing whose current certificate is in `revoked`.
pub fn mark_revoked(changeset: &mut IssuerChangeset, revoked: &[IssuedCertificate]) -> Result<()> {
    for (id, issuer) in changeset.snapshot.records().clone() {
        let mut issuer = (*issuer).clone();
        for ca in issuer.keys.iter_mut().filter_map(|key| key.certificate.as_mut()) {
            ca.revoked |= revoked.iter().any(|issued| issued.row.name.is_none() && issued.row.certificate == ca.der.0);
        }
        changeset.replace_record(&id, Some(issuer))?;
    }
    Ok(())
}

/// Re-encrypts all issuer keys under `new`, and makes it the database's master key.
pub fn reencrypt_keys(changeset: &mut IssuerChangeset, new: &KeyEncryptor) -> Result<ChangeStatus> {
    let old = changeset.snapshot.encryptor().clone();
    if old.master_key_id() == new.master_key_id() {
        return Ok(ChangeStatus::Unchanged);
    }
    for (id, issuer) in changeset.snapshot.records().clone() {
        let mut issuer = (*issuer).clone();
        for key in &mut issuer.keys {
            let ciphertext = KeyRef::new(&id, key).reencrypt(&old, new);
            key.encrypted_key =
                ciphertext.map_err(|cause| Error::IssuerKeyUnreadable { issuer: id.name.clone(), cause })?;
        }
        changeset.replace_record(&id, Some(issuer))?;
    }
    changeset.write.replace_master_key(Some(old.master_key_id()), new.master_key_id());
    Ok(ChangeStatus::Changed)
}

fn reconcile_keys(changeset: &mut IssuerChangeset, id: &IssuerId) -> Result<Vec<Reason>> {
    let mut issuer = changeset.clone_record(id)?;
    for key in issuer.keys.iter_mut().filter(|key| is_published_in_future(key, changeset.clock)) {
        key.published_at = changeset.now;
    }
    if let Some(key_id) = find_key_to_activate(&issuer, changeset.clock).map(|key| key.id.clone()) {
        for key in &mut issuer.keys {
            if key.id == key_id {
                key.state = KeyState::Active;
            } else if key.state == KeyState::Active {
                key.state = KeyState::Previous;
            }
        }
        if issuer.keys.len() > 1 {
            changeset.add_key_event(id, EventAction::KeyActivated, &key_id)?;
        }
    }
    let mut reasons = Vec::new();
    for key in &mut issuer.keys {
        let key_reasons = list_recertification_reasons(&changeset.snapshot, key, changeset.clock);
        if !key_reasons.is_empty() {
            certify_key(changeset, id, key, &key_reasons)?;
        }
        reasons.extend(key_reasons);
    }
    changeset.replace_record(id, Some(issuer))?;
    reasons.sort();
    reasons.dedup();
    Ok(reasons)
}

/// Returns true if `key` was published while a clock was ahead, which would postpone its activation.
fn is_published_in_future(key: &KeyRecord, clock: &Clock) -> bool {
    key.state == KeyState::Pending && key.is_published() && clock.is_future(key.published_at)
}

fn find_key_to_activate<'a>(issuer: &'a IssuerRecord, clock: &Clock) -> Option<&'a KeyRecord> {
    let key = issuer.keys.last()?;
    let time = issuer.get_activation_time(key)?;
    (time == key.published_at || clock.settled_now_since(key.published_at) >= time).then_some(key)
}

/// Returns why a generated X.509 key needs a new certificate, if one can be signed. A root is never renewed
/// automatically.
fn list_recertification_reasons(snapshot: &IssuerSnapshot, key: &KeyRecord, clock: &Clock) -> Vec<Reason> {
    let (Origin::GeneratedX509(ca), Some(certificate)) = (&key.origin, &key.certificate) else { return Vec::new() };
    if key.state == KeyState::Retired || certificate.revoked {
        return Vec::new();
    }
    let is_future = certificate.validity.period.not_before.is_some_and(|not_before| clock.is_future(not_before));
    let not_yet_valid = is_future.then_some(Reason::NotYetValid);
    let Some(parent) = key.parent() else { return not_yet_valid.into_iter().collect() };
    let now = clock.now();
    let parent_key = snapshot.get(Kind::X509, &parent.issuer).and_then(|issuer| issuer.active_key().ok());
    let Some(parent_key) = parent_key.filter(|key| key.check_can_sign(now).is_ok()) else { return Vec::new() };
    let desired = ValiditySpec::from_lifetime(ca.lifetime);
    let find_renewal_at = |time| {
        find_renewal_reason(&certificate.validity, RenewBefore::ONE_THIRD, &desired, parent_key.chain_expiry(), time)
    };
    // An expired certificate blocks issuance, so its renewal cannot wait for the clock to settle.
    let renewal = find_renewal_at(now)
        .filter(|reason| *reason == Reason::Expired || find_renewal_at(clock.settled_now()).is_some())
        .filter(|_| key.state != KeyState::Previous);
    let issuer_changed = (parent_key.id() != parent.key_id).then_some(Reason::IssuerChanged);
    [issuer_changed, renewal, not_yet_valid].into_iter().flatten().collect()
}
