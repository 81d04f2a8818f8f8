//! The stored form of an issuer.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::pki::x509::CertificateBundle;
use crate::service::record::Blob;
use crate::spec::{
    Digest, Duration, EffectiveValidity, Instant, IssuerSpec, KeyId, Name, Origin, RawSpec, keywords, ssh,
};
use crate::store::Kind;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct IssuerId {
    pub kind: Kind,
    pub name: Name,
}

pub type IssuerRecords = BTreeMap<IssuerId, Arc<IssuerRecord>>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct IssuerRecord {
    #[serde(rename = "sent")]
    pub raw: RawSpec,
    pub spec: IssuerSpec,
    /// The server created the issuer, and no PUT has replaced its key. See `identity::has_initial_key`.
    pub built_in: bool,
    /// Oldest first. `spec` describes the last key.
    pub keys: Vec<KeyRecord>,
}

keywords! {
    KeyState {
        Pending = "pending",
        Active = "active",
        Previous = "previous",
        Retired = "retired",
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyRecord {
    /// Identifies the public key together with the subject that it signs under.
    pub id: String,
    pub public_key: KeyId,
    pub version: u32,
    pub state: KeyState,
    /// When verifiers could first download the public key.
    pub published_at: Instant,
    #[serde(rename = "sealed")]
    pub encrypted_key: Blob,
    /// The spec that this key is certified from, which outlives the issuer's move to a newer key.
    pub origin: Origin,
    pub ssh: Option<ssh::PublicKey>,
    pub csr: Option<String>,
    #[serde(rename = "certified")]
    pub certificate: Option<CaCertificate>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CaCertificate {
    #[serde(rename = "certificate")]
    pub der: Blob,
    #[serde(rename = "term")]
    pub validity: EffectiveValidity,
    #[serde(rename = "above")]
    pub signed_by: SignedBy,
    pub revoked: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum SignedBy {
    #[serde(rename = "nothing")]
    Itself,
    #[serde(rename = "parent")]
    Parent(ParentKey),
    /// A CA outside this server, with as much of its chain as was provided.
    #[serde(rename = "given")]
    External { chain: Vec<Blob>, root: Option<Blob> },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ParentKey {
    pub issuer: Name,
    #[serde(rename = "key")]
    pub key_id: String,
}

impl IssuerId {
    pub fn new(kind: Kind, name: &Name) -> Self {
        Self { kind, name: name.clone() }
    }
}

impl IssuerRecord {
    /// Returns true if another key has the subject of `key`, or would have it after a rotation.
    pub fn may_share_subject(&self, key: &KeyRecord) -> bool {
        let Some(subject) = key.origin.identity().and_then(|identity| identity.subject) else { return false };
        let has_subject =
            |other: &&KeyRecord| other.origin.identity().is_some_and(|other| other.subject == Some(subject));
        let is_fixed = ["subject", "subject_dn"].iter().any(|field| !self.raw.spec[field].is_null());
        is_fixed || self.keys.iter().filter(has_subject).count() > 1
    }

    /// Returns when `key` becomes active, or `None` unless it is pending and published.
    pub fn get_activation_time(&self, key: &KeyRecord) -> Option<Instant> {
        // If no key is active, no verifier needs time to learn the new one.
        let has_active_key = self.keys.iter().any(|key| key.state == KeyState::Active);
        let delay = self.spec.activate_after.filter(|_| has_active_key).unwrap_or(Duration::ZERO);
        (key.state == KeyState::Pending && key.is_published()).then(|| key.published_at.plus(delay))
    }

    pub fn trusted_keys(&self) -> impl Iterator<Item = &KeyRecord> {
        self.keys.iter().filter(|key| key.state != KeyState::Retired)
    }

    /// Returns the value that `status.normalized` shows and that a diff compares.
    pub fn to_view(&self) -> impl Serialize + use<> {
        #[derive(Serialize)]
        struct View {
            #[serde(flatten)]
            spec: IssuerSpec,
            #[serde(skip_serializing_if = "Option::is_none")]
            public_key: Option<String>,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            certificates: Vec<Digest>,
        }
        let provided = self.keys.last().filter(|key| matches!(key.origin, Origin::External { .. } | Origin::Imported));
        let certificates = provided.and_then(|key| key.certificate.as_ref()).into_iter().flat_map(CaCertificate::path);
        View {
            spec: self.spec.clone(),
            public_key: provided.filter(|key| key.origin == Origin::Imported).map(|key| key.public_key.to_string()),
            certificates: certificates.map(|der| Digest::of(&der.0)).collect(),
        }
    }
}

impl KeyRecord {
    pub fn compute_id(spki: &[u8], subject_der: &[u8]) -> String {
        format!("{:016x}", Digest::of(&[spki, subject_der].concat()).truncate_to_i64())
    }

    /// Returns false while the key waits for a certificate from an offline root.
    pub fn is_published(&self) -> bool {
        self.ssh.is_some() || self.certificate.is_some()
    }

    pub fn parent(&self) -> Option<&ParentKey> {
        if let SignedBy::Parent(parent) = &self.certificate.as_ref()?.signed_by { Some(parent) } else { None }
    }

    pub fn is_revoked(&self) -> bool {
        self.certificate.as_ref().is_some_and(|certificate| certificate.revoked)
    }

    /// Returns true if verifiers trust this key directly, and therefore need time to learn it.
    pub fn is_anchor(&self) -> bool {
        self.ssh.is_some() || self.certificate.as_ref().is_some_and(|ca| ca.signed_by == SignedBy::Itself)
    }
}

impl CaCertificate {
    pub fn from_bundle(CertificateBundle { certificate, chain, root }: &CertificateBundle) -> Self {
        let signed_by = match certificate.is_self_signed() {
            true => SignedBy::Itself,
            false => SignedBy::External {
                chain: chain.iter().map(Blob::from).collect(),
                root: root.as_ref().map(Blob::from),
            },
        };
        let validity = EffectiveValidity::from_dates(certificate.not_before(), certificate.not_after());
        Self { der: certificate.into(), validity, signed_by, revoked: false }
    }

    /// Returns this certificate, followed by the external chain that is stored with it.
    pub fn path(&self) -> impl Iterator<Item = &Blob> {
        let (chain, root) = match &self.signed_by {
            SignedBy::External { chain, root } => (&chain[..], root.as_ref()),
            SignedBy::Itself | SignedBy::Parent(_) => (&[][..], None),
        };
        std::iter::once(&self.der).chain(chain).chain(root)
    }
}
