//! Detects a change of trust anchor, which verifiers need time to learn.

use super::issuer::Issuer;
use super::key::IssuerKey;
use super::record::KeyState;

/// Returns true if `issuer` has a pending key that a verifier of its active key may not trust yet.
pub fn is_rotating_anchor(issuer: &Issuer) -> bool {
    let [_, .., pending] = &issuer.keys[..] else { return false };
    let get_parent = |key: &IssuerKey| key.record.parent().map(|parent| parent.issuer.clone());
    let leaves_anchor_of = |active: &IssuerKey| {
        // Keys with the same parent follow the rotations of that parent, which have their own delay.
        let has_same_parent = get_parent(active).is_some_and(|parent| Some(parent) == get_parent(pending));
        active.record.is_anchor() || (!has_same_parent && changes_anchor(active, pending))
    };
    pending.state() == KeyState::Pending
        && (pending.record.is_anchor() || issuer.active_key().is_ok_and(|active| leaves_anchor_of(active)))
}

/// Returns true if the chains of `before` and `after` end at different trust anchors. A chain that lacks its root may
/// be extended.
pub fn changes_anchor(before: &IssuerKey, after: &IssuerKey) -> bool {
    let after_ids = after.list_chain_ids();
    let (Some(old), Some(new)) = (before.list_chain_ids().pop(), after_ids.last()) else { return false };
    if before.has_root() { old != *new || !after.has_root() } else { !after_ids.contains(&old) }
}
