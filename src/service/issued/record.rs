//! The JSON record in a row of the `issued` table.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::service::error::Result;
use crate::service::record;
use crate::spec::{Change, EffectiveValidity, Instant, KeyId, Name, NormalizedSpec, Reason};
use crate::store::{IssuedCertificate, IssuedRow, Kind};

#[derive(Clone, Serialize, Deserialize)]
pub struct IssuedRecord<P> {
    pub normalized: NormalizedSpec<P>,
    pub serial: String,
    pub key: KeyId,
    pub issuer_key: Option<String>,
    #[serde(rename = "term")]
    pub validity: EffectiveValidity,
    pub issued_at: Instant,
    pub actor: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<Predecessor>,
    /// For an intermediate CA certificate, the issuer that it certifies.
    #[serde(rename = "authority", default, skip_serializing_if = "Option::is_none")]
    pub subject_issuer: Option<Name>,
}

/// The generation that a certificate replaced.
#[derive(Clone, Serialize, Deserialize)]
pub struct Predecessor {
    pub diff: Vec<Change>,
    /// `diff` is hidden from callers that cannot access this policy.
    pub policy: Option<Name>,
    /// A truncated digest of the predecessor's content, to detect a spec that alternates between two values.
    #[serde(rename = "content")]
    pub content_digest: i64,
    /// The new generation has the same content as the generation before the predecessor.
    #[serde(rename = "flipped_back")]
    pub is_reverted: bool,
}

/// The fields of an [`IssuedRecord`] that can be decoded without knowing the kind of certificate.
#[derive(Deserialize)]
pub struct IssuedIdentity {
    pub serial: String,
    pub key: KeyId,
    #[serde(rename = "authority")]
    pub subject_issuer: Option<Name>,
}

impl<P: Serialize + DeserializeOwned> IssuedRecord<P> {
    /// Returns a row with no name and generation 0, which is how an intermediate CA certificate is stored.
    pub fn to_row(&self, kind: Kind, serial: Option<Vec<u8>>, certificate: Vec<u8>) -> Result<IssuedRow> {
        Ok(IssuedRow {
            kind,
            serial,
            issuer_key: self.issuer_key.clone(),
            name: None,
            generation: 0,
            policy: self.normalized.settings.policy.clone(),
            key_hash: self.key.0.truncate_to_i64(),
            not_after: self.validity.period.not_after,
            record: record::encode_verified(self)?,
            certificate,
        })
    }
}

impl IssuedIdentity {
    pub fn decode(issued: &IssuedCertificate) -> Result<Self> {
        record::decode(&issued.row.record)
    }
}
