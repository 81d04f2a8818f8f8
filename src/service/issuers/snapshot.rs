//! All issuers at one epoch.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::backend::{IssuerBackend, KeyRef};
use super::issuer::Issuer;
use super::key::IssuerKey;
use super::record::{IssuerId, IssuerRecord, IssuerRecords};
use crate::keys::{KeyEncryptor, SigningPool};
use crate::pki::x509::certificate_to_pem;
use crate::service::error::{Error, Result};
use crate::spec::{KeyId, Name};
use crate::store::{Epoch, Kind};

#[derive(Clone)]
pub struct IssuerSnapshot {
    epoch: Epoch,
    encryptor: KeyEncryptor,
    pool: Arc<SigningPool>,
    public_url: Option<String>,
    records: IssuerRecords,
    x509: BTreeMap<Name, Arc<Issuer>>,
    ssh: BTreeMap<Name, Arc<Issuer>>,
    public_keys: HashSet<KeyId>,
}

impl IssuerSnapshot {
    pub(super) fn new(
        epoch: Epoch,
        records: IssuerRecords,
        encryptor: KeyEncryptor,
        pool: Arc<SigningPool>,
        public_url: Option<String>,
    ) -> Result<Self> {
        let ids: Vec<_> = records.keys().cloned().collect();
        let (x509, ssh, public_keys) = Default::default();
        let mut snapshot = Self { epoch, encryptor, pool, public_url, records, x509, ssh, public_keys };
        snapshot.rebuild(&ids)?;
        Ok(snapshot)
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Returns the encryptor for the database's master key at this epoch.
    pub(in crate::service) fn encryptor(&self) -> &KeyEncryptor {
        &self.encryptor
    }

    pub(super) fn records(&self) -> &IssuerRecords {
        &self.records
    }

    pub fn by_name(&self, kind: Kind) -> &BTreeMap<Name, Arc<Issuer>> {
        if kind == Kind::X509 { &self.x509 } else { &self.ssh }
    }

    pub fn get(&self, kind: Kind, name: &Name) -> Option<&Arc<Issuer>> {
        self.by_name(kind).get(name)
    }

    pub fn require(&self, kind: Kind, name: &Name) -> Result<&Arc<Issuer>> {
        self.get(kind, name).ok_or_else(|| Error::NotFound { kind: "issuer", name: name.clone() })
    }

    /// Returns the issuer that a spec names in `field`.
    pub fn resolve_reference(&self, field: &'static str, kind: Kind, name: &Name) -> Result<&Arc<Issuer>> {
        self.get(kind, name).ok_or_else(|| Error::UnknownIssuer { field, issuer: name.clone() })
    }

    pub fn is_issuer_key(&self, key: KeyId) -> bool {
        self.public_keys.contains(&key)
    }

    /// Returns the issuers that have a trusted key certified by `parent`.
    pub(super) fn list_children(&self, parent: &IssuerId) -> Vec<IssuerId> {
        let is_child = |record: &IssuerRecord| {
            record.trusted_keys().any(|key| key.parent().is_some_and(|key| key.issuer == parent.name))
        };
        let children = self.records.iter().filter(|(id, record)| id.kind == parent.kind && is_child(record));
        children.map(|(id, _)| id.clone()).collect()
    }

    /// Returns `root` and its descendants in breadth-first order.
    pub(super) fn list_subtree(&self, root: &IssuerId) -> Vec<IssuerId> {
        let (mut subtree, mut index) = (vec![root.clone()], 0);
        while let Some(parent) = subtree.get(index) {
            let mut children = self.list_children(parent);
            children.retain(|child| !subtree.contains(child));
            subtree.extend(children);
            index += 1;
        }
        subtree
    }

    /// Replaces one issuer, or removes it if `record` is `None`, and rebuilds its descendants.
    pub(super) fn replace(&mut self, id: &IssuerId, record: Option<IssuerRecord>) -> Result<()> {
        match record {
            Some(record) => self.records.insert(id.clone(), Arc::new(record)),
            None => self.records.remove(id),
        };
        self.rebuild(&self.list_subtree(id))
    }

    fn rebuild(&mut self, ids: &[IssuerId]) -> Result<()> {
        for id in ids {
            let issuer = self.records.get(id).map(|record| self.build_issuer(id, record)).transpose()?;
            let issuers = if id.kind == Kind::X509 { &mut self.x509 } else { &mut self.ssh };
            match issuer {
                Some(issuer) => issuers.insert(id.name.clone(), Arc::new(issuer)),
                None => issuers.remove(&id.name),
            };
        }
        self.public_keys = self.records.values().flat_map(|record| &record.keys).map(|key| key.public_key).collect();
        Ok(())
    }

    fn build_issuer(&self, id: &IssuerId, record: &Arc<IssuerRecord>) -> Result<Issuer> {
        let build_key = |key| {
            let backend = IssuerBackend::new(KeyRef::new(id, key), self.encryptor.clone(), self.pool.clone());
            IssuerKey::new(id, key, &self.records, backend, self.public_url.as_deref()).map(Arc::new)
        };
        let mut anchors = Vec::new();
        self.collect_anchors(id, &mut HashSet::new(), &mut anchors);
        let keys = record.keys.iter().map(build_key).collect::<Result<_>>()?;
        Ok(Issuer { name: id.name.clone(), record: record.clone(), keys, trust_anchors: anchors.concat().into() })
    }

    /// Collects every trusted key of each ancestor root, so that all descendants publish a new root at the same time.
    fn collect_anchors(&self, id: &IssuerId, visited: &mut HashSet<Name>, anchors: &mut Vec<String>) {
        let Some(record) = self.records.get(id).filter(|_| visited.insert(id.name.clone())) else { return };
        for key in record.trusted_keys() {
            let anchor = match (key.parent(), &key.ssh, &key.certificate) {
                (Some(parent), ..) => {
                    self.collect_anchors(&IssuerId::new(id.kind, &parent.issuer), visited, anchors);
                    None
                }
                (_, Some(ssh_key), _) => Some(format!("{ssh_key}\n")),
                (.., ca) => ca.as_ref().and_then(|ca| ca.path().last()).map(|top| certificate_to_pem(&top.0)),
            };
            anchors.extend(anchor.filter(|anchor| !anchors.contains(anchor)));
        }
    }
}
