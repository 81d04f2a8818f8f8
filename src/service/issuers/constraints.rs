//! Checks that a change to an issuer's name constraints leaves its live leaf certificates valid.

use super::changeset::IssuerChangeset;
use super::key::IssuerKey;
use super::record::{IssuerId, KeyState};
use crate::pki::x509::Authority;
use crate::service::error::{Error, Result};
use crate::service::issued::IssuedRecord;
use crate::service::record;
use crate::spec::x509;
use crate::store::IssuedCertificate;

/// Fails if the chain of the newest key of `id` rejects a live leaf that the chain of `before` accepts. That includes
/// the leaves of all descendants, because they are recertified when that key becomes active.
pub async fn check_live_leaves(changeset: &IssuerChangeset<'_>, id: &IssuerId, before: &IssuerKey) -> Result<()> {
    let snapshot = &changeset.snapshot;
    let Some(newest) = snapshot.require(id.kind, &id.name)?.keys.last() else { return Ok(()) };
    // An SSH key, or a key that waits for its certificate, has no constraints.
    let (Ok(old), Ok(new)) = (before.authority(), newest.authority()) else { return Ok(()) };
    if !new.adds_name_constraints(old) {
        return Ok(());
    }
    let subtree = snapshot.list_subtree(id);
    let is_below = |key: &IssuerKey| {
        let has_parent = key.record.parent().is_some_and(|parent| subtree.iter().any(|id| id.name == parent.issuer));
        has_parent && key.state() != KeyState::Retired && !key.record.is_revoked()
    };
    let keys = subtree.iter().filter_map(|id| snapshot.get(id.kind, &id.name)).flat_map(|issuer| &issuer.keys);
    let key_ids: Vec<_> = keys.filter(|key| key.id() == newest.id() || is_below(key)).map(|key| key.id()).collect();
    for key_id in key_ids {
        let mut page = changeset.store.list_live_leaves(key_id, changeset.clock.settled_now(), None).await?;
        while let Some(last) = page.last() {
            page.iter().try_for_each(|leaf| check_leaf(leaf, old, new))?;
            page = changeset.store.list_live_leaves(key_id, changeset.clock.settled_now(), Some(last)).await?;
        }
    }
    Ok(())
}

fn check_leaf(leaf: &IssuedCertificate, old: &Authority, new: &Authority) -> Result<()> {
    let IssuedRecord::<x509::Profile> { normalized, serial, .. } = record::decode(&leaf.row.record)?;
    let Some((issuance, name)) = normalized.issuance().zip(leaf.row.name.clone()) else { return Ok(()) };
    let check_names =
        |authority: &Authority| authority.check_leaf_names(&issuance.profile.subject, &issuance.profile.sans);
    match check_names(new) {
        Err(cause) if check_names(old).is_ok() => {
            Err(Error::ConstraintsRejectLiveCertificate { name, serial, cause: cause.to_string() })
        }
        _ => Ok(()),
    }
}
