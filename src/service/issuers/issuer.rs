//! An issuer with its resolved keys and trust anchors.

use std::sync::Arc;

use super::key::IssuerKey;
use super::record::{IssuerRecord, KeyState};
use crate::service::error::{Error, Result};
use crate::spec::Name;

pub struct Issuer {
    pub name: Name,
    pub(super) record: Arc<IssuerRecord>,
    pub keys: Vec<Arc<IssuerKey>>,
    /// Root certificates in PEM, or SSH public keys.
    pub trust_anchors: Arc<str>,
}

impl Issuer {
    pub fn active_key(&self) -> Result<&Arc<IssuerKey>> {
        let active_key = self.keys.iter().find(|key| key.state() == KeyState::Active);
        active_key.ok_or_else(|| Error::IssuerNotCertified { issuer: self.name.clone() })
    }

    pub fn find_key(&self, id: &str) -> Option<&Arc<IssuerKey>> {
        self.keys.iter().find(|key| key.id() == id)
    }

    pub fn require_key(&self, id: &str) -> Result<&Arc<IssuerKey>> {
        self.find_key(id).ok_or_else(|| Error::IssuerKeyNotFound { issuer: self.name.clone() })
    }
}
