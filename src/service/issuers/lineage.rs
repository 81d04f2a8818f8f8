//! The ancestors of an issuer, and the CA keys that it has ever chained to.

use std::collections::BTreeSet;

use super::record::{IssuerId, IssuerRecord, KeyRecord, KeyState};
use super::snapshot::IssuerSnapshot;
use crate::pki::x509::Certificate;
use crate::service::error::Result;
use crate::spec::{KeyId, Name};
use crate::store::Kind;

pub struct Lineage {
    /// The issuer, followed by the ancestors of its trusted keys that can sign a CRL.
    pub issuers: Vec<Name>,
    /// The public keys of the issuer and of its current and former ancestors, including retired keys.
    pub public_keys: BTreeSet<KeyId>,
}

impl IssuerSnapshot {
    pub fn get_lineage(&self, kind: Kind, name: &Name) -> Result<Lineage> {
        self.require(kind, name)?;
        let id = IssuerId::new(kind, name);
        let trusted = self.list_ancestors(&id, |key| key.state != KeyState::Retired);
        let can_sign = |name: &Name| self.get(kind, name).is_some_and(|issuer| issuer.active_key().is_ok());
        let issuers = trusted.iter().map(|(id, _)| id.name.clone()).filter(|issuer| issuer == name || can_sign(issuer));
        let keys = self.list_ancestors(&id, |_| true).into_iter().flat_map(|(_, record)| &record.keys);
        let public_keys = keys.flat_map(|key| list_external_keys(key).chain([key.public_key])).collect();
        Ok(Lineage { issuers: issuers.collect(), public_keys })
    }

    /// Returns `start` and its ancestors in breadth-first order, following the keys that match `key_filter`.
    fn list_ancestors(&self, start: &IssuerId, key_filter: fn(&KeyRecord) -> bool) -> Vec<(&IssuerId, &IssuerRecord)> {
        let records = self.records().iter().filter(|(id, _)| id.kind == start.kind).map(|(id, record)| (id, &**record));
        let mut ancestors: Vec<_> = records.clone().filter(|(id, _)| *id == start).collect();
        let mut index = 0;
        while let Some(&(_, child)) = ancestors.get(index) {
            for key in child.keys.iter().filter(|key| key_filter(key)) {
                // The CA that signed an imported or external issuer can itself be an issuer on this server.
                let external_keys: Vec<_> = list_external_keys(key).collect();
                for (id, record) in records.clone() {
                    let is_ancestor = key.parent().is_some_and(|parent| parent.issuer == id.name)
                        || record.keys.iter().any(|key| external_keys.contains(&key.public_key));
                    if is_ancestor && ancestors.iter().all(|(listed, _)| *listed != id) {
                        ancestors.push((id, record));
                    }
                }
            }
            index += 1;
        }
        ancestors
    }
}

/// Returns the public keys in the chain that was provided together with the certificate of `key`.
fn list_external_keys(key: &KeyRecord) -> impl Iterator<Item = KeyId> {
    let chain = key.certificate.iter().flat_map(|certificate| certificate.path().skip(1));
    chain.filter_map(|der| Some(Certificate::from_der(der.0.clone()).ok()?.key_id()))
}
