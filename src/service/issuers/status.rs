//! The `status` of an issuer.

use std::sync::Arc;

use serde_json::Value;

use super::issuer::Issuer;
use super::key::IssuerKey;
use super::record::{CaCertificate, KeyRecord, KeyState, SignedBy};
use crate::service::error::{Error, Result};
use crate::service::put::Document;
use crate::spec::{EffectiveValidity, Instant, RenewBefore, State, keywords};

keywords! {
    /// The states of a certificate, and `pending` while the issuer waits for a certificate from an offline root.
    IssuerState {
        Valid = "valid",
        RenewalDue = "renewal_due",
        Expired = "expired",
        Revoked = "revoked",
        Pending = "pending",
    }
}

pub struct IssuerStatus {
    pub state: IssuerState,
    pub active_key: Option<Arc<IssuerKey>>,
    pub ca: Arc<str>,
    pub csr: Option<String>,
    pub validity: Option<EffectiveValidity>,
    pub renew_at: Option<Instant>,
    pub normalized: Value,
    pub warnings: Vec<String>,
    pub keys: Vec<KeyStatus>,
}

pub struct KeyStatus {
    pub id: String,
    pub version: u32,
    pub state: KeyState,
    pub activate_at: Option<Instant>,
    pub not_after: Option<Instant>,
    /// `None` in lists, because counting is slow.
    pub live_certificates: Option<i64>,
}

impl Issuer {
    pub fn get_state(&self, now: Instant) -> IssuerState {
        let Ok(key) = self.active_key() else { return IssuerState::Pending };
        match State::at(now, self.renew_at(), key.chain_expiry()) {
            _ if key.is_chain_revoked() => IssuerState::Revoked,
            State::Valid => IssuerState::Valid,
            State::RenewalDue => IssuerState::RenewalDue,
            State::Expired => IssuerState::Expired,
            State::Revoked => IssuerState::Revoked,
        }
    }

    pub(super) fn to_document(&self, now: Instant) -> Result<Document<IssuerStatus>> {
        Ok(Document { name: self.name.clone(), raw: self.record.raw.clone(), status: Some(self.get_status(now)?) })
    }

    fn active_certificate(&self) -> Option<&CaCertificate> {
        self.active_key().ok()?.record.certificate.as_ref()
    }

    fn renew_at(&self) -> Option<Instant> {
        self.active_certificate()?.validity.renew_at(RenewBefore::ONE_THIRD)
    }

    fn get_status(&self, now: Instant) -> Result<IssuerStatus> {
        let (active_key, certificate) = (self.active_key().ok(), self.active_certificate());
        let mut warnings: Vec<_> = active_key.iter().flat_map(|key| key.list_warnings(now)).collect();
        if certificate.is_some_and(|ca| ca.validity.truncated) {
            warnings.push("its certificate's `not_after` was truncated to the expiry of its parent's chain".into());
        }
        if certificate.is_some_and(|ca| matches!(ca.signed_by, SignedBy::External { root: None, .. })) {
            warnings.push(
                "its chain has no root, so `ca` contains the top of the chain: add the root to `certificate`".into(),
            );
        }
        let get_key_status = |key: &KeyRecord| KeyStatus {
            id: key.id.clone(),
            version: key.version,
            state: key.state,
            activate_at: self.record.get_activation_time(key),
            not_after: key.certificate.as_ref().and_then(|ca| ca.validity.period.not_after),
            live_certificates: None,
        };
        Ok(IssuerStatus {
            state: self.get_state(now),
            active_key: active_key.cloned(),
            ca: self.trust_anchors.clone(),
            csr: self.record.keys.last().and_then(|key| key.csr.clone()),
            validity: certificate.map(|ca| ca.validity),
            renew_at: self.renew_at(),
            normalized: serde_json::to_value(self.record.to_view()).map_err(Error::internal)?,
            warnings,
            keys: self.record.keys.iter().map(get_key_status).collect(),
        })
    }
}
