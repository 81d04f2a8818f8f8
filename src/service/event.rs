//! Audit events. An event is written in the same commit as the change that it describes.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::record;
use crate::auth::Caller;
use crate::spec::{Action, Instant, Name, keywords};
use crate::store::{EventRow, Kind};

keywords! {
    EventKind {
        X509Certificate = "x509_certificate",
        SshCertificate = "ssh_certificate",
        X509Issuer = "x509_issuer",
        SshIssuer = "ssh_issuer",
        Policy = "policy",
        Provisioner = "provisioner",
        Token = "token",
    }
}

keywords! {
    EventAction {
        Created = "created",
        Updated = "updated",
        Reissued = "reissued",
        Deleted = "deleted",
        Revoked = "revoked",
        KeyDownloaded = "key_downloaded",
        RenewalFailed = "renewal_failed",
        KeyActivated = "key_activated",
        KeyRetired = "key_retired",
    }
}

impl EventKind {
    pub(super) fn for_certificate(kind: Kind) -> Self {
        if kind == Kind::X509 { Self::X509Certificate } else { Self::SshCertificate }
    }

    pub(super) fn for_issuer(kind: Kind) -> Self {
        if kind == Kind::X509 { Self::X509Issuer } else { Self::SshIssuer }
    }
}

impl EventAction {
    pub(super) fn from_action(action: Action) -> Option<Self> {
        match action {
            Action::Created => Some(Self::Created),
            Action::Updated => Some(Self::Updated),
            Action::Reissued => Some(Self::Reissued),
            Action::Unchanged => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Event {
    pub actor: String,
    pub kind: EventKind,
    pub action: EventAction,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serial: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// The id of an issuer key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The reasons for a reissue or a revocation, or the error code of a failed renewal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
}

impl Event {
    pub(super) fn new(caller: &Caller, kind: EventKind, action: EventAction) -> Self {
        Self {
            actor: caller.id().to_string(),
            kind,
            action,
            serial: None,
            generation: None,
            key: None,
            reasons: Vec::new(),
        }
    }

    pub(super) fn with_reasons(self, reasons: &[impl ToString]) -> Self {
        Self { reasons: reasons.iter().map(ToString::to_string).collect(), ..self }
    }

    pub(super) fn to_row(&self, time: Instant, name: &Name, policy: Option<&Name>) -> Result<EventRow> {
        Ok(EventRow { time, name: name.clone(), policy: policy.cloned(), record: record::encode(self)? })
    }
}
