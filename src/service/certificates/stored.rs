//! The stored form of a named certificate: a mutable record for the name, and the record of its current generation.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::kind::CertificateKind;
use crate::auth::{Caller, Permission, RenewalPrincipal};
use crate::keys::{KeyEncryptor, PrivateKey};
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::event::{Event, EventAction, EventKind};
use crate::service::issued::IssuedRecord;
use crate::service::record::{self, Blob};
use crate::spec::{Content, Instant, Name, RawSpec, Settings};
use crate::store::{CertificateRow, CertificateWrite, CurrentVersion, RenewalSchedule, Revocation};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct NameRecord {
    #[serde(rename = "sent")]
    pub raw: RawSpec,
    /// Settings can change without a reissue, so these override the ones in the issued record.
    pub settings: Settings,
    /// The principal whose grant `auto_renew` uses.
    #[serde(rename = "writer", default, skip_serializing_if = "RenewalPrincipal::is_default")]
    pub renewal_principal: RenewalPrincipal,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renewal_failure: Option<RenewalFailure>,
    #[serde(rename = "given_chain", default, skip_serializing_if = "Option::is_none")]
    pub imported_chain: Option<ImportedChain>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RenewalFailure {
    pub message: String,
    pub count: u32,
}

/// The CA certificates that were imported with a certificate.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ImportedChain {
    pub intermediates: Vec<Blob>,
    pub root: Option<Blob>,
}

pub struct StoredCertificate<K: CertificateKind> {
    pub generation: i64,
    /// `None` until it is committed.
    pub issued_id: Option<i64>,
    pub record: NameRecord,
    /// Its `normalized.settings` are those of `record`.
    pub issued: IssuedRecord<K::Profile>,
    pub certificate: Vec<u8>,
    pub encrypted_key: Option<Vec<u8>>,
    pub revocation: Option<Revocation>,
}

impl<K: CertificateKind> StoredCertificate<K> {
    /// Returns `None` if the name has no current certificate.
    pub fn decode(row: CertificateRow) -> Result<Option<Self>> {
        let Some(current) = row.current else { return Ok(None) };
        let record: NameRecord = record::decode(&current.record)?;
        let mut issued: IssuedRecord<_> = record::decode(&current.issued_record)?;
        issued.normalized.settings = record.settings.clone();
        Ok(Some(Self {
            generation: row.generation,
            issued_id: Some(current.issued_id),
            record,
            issued,
            certificate: current.certificate,
            encrypted_key: current.encrypted_key,
            revocation: current.revocation,
        }))
    }

    /// Returns [`Error::NotFound`] also if the certificate is outside the caller's scope.
    pub fn decode_for(caller: &Caller, permission: Permission, name: &Name, row: CertificateRow) -> Result<Self> {
        caller.require_access(permission, name)?;
        let accessible = Self::decode(row)?.filter(|stored| stored.is_accessible(caller, name));
        accessible.ok_or_else(|| Error::NotFound { kind: "certificate", name: name.clone() })
    }

    pub fn policy(&self) -> Option<&Name> {
        self.record.settings.policy.as_ref()
    }

    pub fn is_accessible(&self, caller: &Caller, name: &Name) -> bool {
        caller.can_access(name.as_str(), self.policy().map(Name::as_str))
    }

    pub fn renew_at(&self) -> Option<Instant> {
        self.issued.validity.renew_at(self.record.settings.renew_before)
    }

    /// Returns true if the certificate is not valid yet although its spec has no `not_before`.
    pub fn is_future_dated(&self, clock: &Clock) -> bool {
        self.issued.normalized.issuance().is_some_and(|spec| spec.validity.fixed_start().is_none())
            && self.issued.validity.period.not_before.is_some_and(|not_before| clock.is_future(not_before))
    }

    pub fn create_event(&self, caller: &Caller, action: EventAction) -> Event {
        let event = Event::new(caller, EventKind::for_certificate(K::KIND), action);
        Event { serial: Some(self.issued.serial.clone()), generation: Some(self.generation), ..event }
    }

    pub fn has_name(&self, name: &str) -> bool {
        match &self.issued.normalized.content {
            Content::Signed(spec) => K::has_name(&spec.profile, name),
            Content::Imported(imported) => imported.sans.iter().any(|san| san.to_string() == name),
        }
    }

    /// Part of the stored format: existing keys cannot be decrypted if this changes.
    pub fn format_associated_data(&self, name: &Name) -> String {
        format!("{}/{name}/{}", EventKind::for_certificate(K::KIND), self.issued.key)
    }

    pub fn set_private_key(&mut self, name: &Name, key: &PrivateKey, encryptor: &KeyEncryptor) -> Result<()> {
        self.encrypted_key = Some(encryptor.encrypt(&self.format_associated_data(name), key.as_pkcs8())?);
        Ok(())
    }

    pub fn decrypt_private_key(&self, name: &Name, encryptor: &KeyEncryptor) -> Result<PrivateKey> {
        let ciphertext = self.encrypted_key.as_ref().ok_or(Error::PrivateKeyNotStored)?;
        Ok(encryptor.decrypt_private_key(&self.format_associated_data(name), ciphertext)?)
    }

    /// Returns the index entries that list filters search.
    fn list_tags(&self) -> BTreeSet<String> {
        let names = match &self.issued.normalized.content {
            Content::Signed(spec) => K::list_names(&spec.profile),
            Content::Imported(imported) => imported.sans.iter().map(ToString::to_string).collect(),
        };
        let labels = self.record.raw.labels();
        let label_tags = labels.iter().map(|(key, value)| format_label_tag(key, value));
        names.iter().map(|name| format_name_tag(name)).chain(label_tags).collect()
    }
}

impl<K: CertificateKind> Clone for StoredCertificate<K> {
    fn clone(&self) -> Self {
        let (record, issued) = (self.record.clone(), self.issued.clone());
        Self {
            record,
            issued,
            certificate: self.certificate.clone(),
            encrypted_key: self.encrypted_key.clone(),
            ..*self
        }
    }
}

/// Lowercase, because whether a name is case-sensitive depends on the certificate that contains it.
pub fn format_name_tag(name: &str) -> String {
    format!("n:{}", name.to_lowercase())
}

pub fn format_label_tag(key: &str, value: &str) -> String {
    format!("l:{key}={value}")
}

/// Returns the write that changes `name` from `before` to `after`, if its revision is still `expected_revision`.
pub fn create_certificate_write<K: CertificateKind>(
    name: &Name,
    expected_revision: i64,
    before: Option<&StoredCertificate<K>>,
    after: Option<&StoredCertificate<K>>,
    schedule: Option<RenewalSchedule>,
) -> Result<CertificateWrite> {
    let to_current_version = |after: &StoredCertificate<K>| {
        Result::Ok(CurrentVersion {
            issued_id: after.issued_id,
            policy: after.policy().cloned(),
            changes_policy: after.issued_id.is_some() && before.is_some_and(|before| before.policy() != after.policy()),
            issuer: after.issued.normalized.issuance().map(|spec| spec.issuer.clone()),
            not_after: after.issued.validity.period.not_after,
            renew_at: after.renew_at(),
            revoked: after.revocation.is_some(),
            schedule,
            record: record::encode_verified(&after.record)?,
            encrypted_key: after.encrypted_key.clone(),
        })
    };
    let [old_tags, new_tags] =
        [before, after].map(|stored| stored.map(StoredCertificate::list_tags).unwrap_or_default());
    Ok(CertificateWrite {
        kind: K::KIND,
        name: name.clone(),
        expected_revision,
        generation: after.or(before).map_or(0, |stored| stored.generation),
        current: after.map(to_current_version).transpose()?,
        tags_added: new_tags.difference(&old_tags).cloned().collect(),
        tags_removed: old_tags.difference(&new_tags).cloned().collect(),
    })
}
