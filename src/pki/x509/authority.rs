//! The public data of a CA and the constraints of its chain. Only signing needs the private key.

use std::collections::BTreeSet;

use super::{
    builder::CaIdentity,
    certificate::{Certificate, find_subject_key_id},
    crl::CrlTemplate,
    extension::RevocationUrls,
    name_constraints::CaNameConstraints,
    template::{CaTemplate, LeafTemplate},
};
use crate::{
    pki::{CaViolation, CertificateDefect, Error, Result, Signer},
    spec::{
        KeyType,
        x509::{San, Subject},
    },
};

/// Each signing method fails with an internal error if its `signer` is not the private key of this CA.
pub struct Authority {
    pub(super) identity: CaIdentity,
    name_constraints: Vec<CaNameConstraints>,
    /// The number of CAs that may still follow this one in a path. `None` means unlimited.
    remaining_path_length: Option<u32>,
}

impl Authority {
    /// `ancestors` starts with the issuer of `certificate` and ends with the root, if that is known.
    pub fn new(certificate: &Certificate, ancestors: &[Certificate]) -> Result<Self> {
        let public_key = certificate.require_supported_key()?.clone();
        let parsed = certificate.parse()?;
        let key_id = find_subject_key_id(&parsed)
            .ok_or_else(|| certificate.to_error(CertificateDefect::InvalidCa(CaViolation::MissingSubjectKeyId)))?;
        let chain = || std::iter::once(certificate).chain(ancestors);
        Ok(Self {
            identity: CaIdentity {
                subject: certificate.subject_der().to_vec(),
                key_id: key_id.to_vec(),
                public_key,
                key_bytes: parsed.subject_pki.subject_public_key.data.to_vec(),
            },
            name_constraints: chain()
                .filter_map(|ca| CaNameConstraints::from_certificate(ca).transpose())
                .collect::<Result<_>>()?,
            remaining_path_length: chain()
                .zip(0..)
                .filter_map(|(ca, subordinate_count)| Some(ca.path_length()?.saturating_sub(subordinate_count)))
                .min(),
        })
    }

    pub fn key_type(&self) -> KeyType {
        self.identity.public_key.key_type()
    }

    /// Checks the names of a leaf against the name constraints of the whole chain.
    pub fn check_leaf_names(&self, subject: &Subject, sans: &BTreeSet<San>) -> Result<()> {
        self.name_constraints.iter().try_for_each(|constraints| constraints.check_leaf(subject, sans))
    }

    /// Returns true if the chain has name constraints that the chain of `other` does not have.
    pub fn adds_name_constraints(&self, other: &Self) -> bool {
        let is_shared = |own| other.name_constraints.iter().any(|constraints| constraints.has_same_subtrees(own));
        !self.name_constraints.iter().all(is_shared)
    }

    /// Checks a subordinate CA against the path lengths and name constraints of the whole chain.
    pub fn check_subordinate_ca(&self, subject: &Subject, path_length: Option<u8>) -> Result<()> {
        match (self.remaining_path_length, path_length) {
            (Some(0), _) => Err(Error::PathLengthExhausted),
            (Some(remaining), Some(requested)) if u32::from(requested) >= remaining => {
                Err(Error::PathLengthExceeded { requested, max: remaining - 1 })
            }
            _ => self.name_constraints.iter().try_for_each(|constraints| constraints.check_subject(subject)),
        }
    }

    /// Applies [`Self::check_leaf_names`] before signing.
    pub fn sign_leaf(&self, template: &LeafTemplate, urls: &RevocationUrls, signer: &dyn Signer) -> Result<Vec<u8>> {
        self.check_leaf_names(&template.profile.subject, &template.profile.sans)?;
        template.sign(&self.identity, urls, signer)
    }

    /// Applies [`Self::check_subordinate_ca`] before signing.
    pub fn sign_ca(&self, template: &CaTemplate, urls: &RevocationUrls, signer: &dyn Signer) -> Result<Vec<u8>> {
        self.check_subordinate_ca(template.subject, template.path_length)?;
        template.sign(&self.identity, urls, signer)
    }

    pub fn sign_crl(&self, template: CrlTemplate, signer: &dyn Signer) -> Result<Vec<u8>> {
        template.sign(&self.identity, signer)
    }
}
