//! One key of an issuer, with its resolved certificate chain.

use std::sync::{Arc, OnceLock};

use super::backend::IssuerBackend;
use super::record::{IssuerId, IssuerRecords, KeyRecord, KeyState, SignedBy};
use crate::pki::x509::{Authority, Certificate, RevocationUrls, certificate_to_pem};
use crate::service::error::{Error, Result};
use crate::spec::{CurrentIssuer, Digest, EffectiveValidity, Instant, Name, Origin, RenewBefore, State, ssh};

/// The maximum number of issuers from a root down to a leaf.
pub(super) const MAX_CHAIN_LENGTH: usize = 8;

pub struct IssuerKey {
    pub(super) record: KeyRecord,
    issuer: Name,
    chain: Chain,
    chain_pem: Arc<str>,
    chain_expiry: Option<Instant>,
    urls: RevocationUrls,
    authority: OnceLock<Result<Authority>>,
    backend: IssuerBackend,
}

#[derive(Default)]
struct Chain {
    /// From the key's own certificate up to the root, as far as it is known.
    certificates: Vec<Certificate>,
    /// The [`KeyRecord::id`] of each of `certificates`.
    ids: Vec<String>,
    has_root: bool,
    /// The first issuer in the chain whose certificate is revoked.
    revoked_issuer: Option<Name>,
    /// The issuer at which the chain breaks off, because it was replaced by one that has no certificate yet.
    uncertified_issuer: Option<Name>,
    manually_renewed: Vec<ManuallyRenewedCa>,
}

/// A CA certificate that only an operator can replace: a root, or one from an external CA.
struct ManuallyRenewedCa {
    description: String,
    validity: EffectiveValidity,
}

impl Chain {
    fn resolve(issuer: &IssuerId, record: &KeyRecord, records: &IssuerRecords) -> Result<Self> {
        let find_parent = |&(_, key): &(&Name, &KeyRecord)| {
            let parent = key.parent()?;
            let (id, record) = records.get_key_value(&IssuerId::new(issuer.kind, &parent.issuer))?;
            Some((&id.name, record.keys.iter().find(|key| key.id == parent.key_id)?))
        };
        let mut chain = Self::default();
        for (name, key) in std::iter::successors(Some((&issuer.name, record)), find_parent).take(MAX_CHAIN_LENGTH) {
            let Some(ca) = &key.certificate else { break };
            chain.revoked_issuer = chain.revoked_issuer.or_else(|| ca.revoked.then(|| name.clone()));
            chain.uncertified_issuer = key.parent().map(|parent| parent.issuer.clone());
            chain.has_root = matches!(ca.signed_by, SignedBy::Itself | SignedBy::External { root: Some(_), .. });
            for (index, der) in ca.path().enumerate() {
                let certificate = Certificate::from_der(der.0.clone())?;
                if key.parent().is_none() {
                    chain.manually_renewed.push(ManuallyRenewedCa {
                        description: format!(
                            "the CA certificate \"{}\" of issuer `{name}`",
                            certificate.subject_text()
                        ),
                        validity: EffectiveValidity::from_dates(certificate.not_before(), certificate.not_after()),
                    });
                }
                // In a dry run, the key's own certificate contains a placeholder key.
                chain.ids.push(match index {
                    0 => key.id.clone(),
                    _ => KeyRecord::compute_id(certificate.spki(), certificate.subject_der()),
                });
                chain.certificates.push(certificate);
            }
        }
        Ok(chain)
    }

    fn is_trust_anchor(&self) -> bool {
        self.certificates.len() == 1
    }

    fn intermediates(&self) -> impl Iterator<Item = &[u8]> {
        self.certificates.iter().take(self.certificates.len() - usize::from(self.has_root)).map(Certificate::der)
    }
}

impl IssuerKey {
    pub(super) fn new(
        issuer: &IssuerId,
        record: &KeyRecord,
        records: &IssuerRecords,
        backend: IssuerBackend,
        public_url: Option<&str>,
    ) -> Result<Self> {
        let chain = Chain::resolve(issuer, record, records)?;
        let base_url = public_url.map(|url| format!("{url}/v1/x509/issuers/{}", issuer.name));
        let key_url = base_url.as_ref().map(|url| format!("{url}/keys/{}", record.id));
        let may_share_subject = records.get(issuer).is_some_and(|issuer| issuer.may_share_subject(record));
        let urls = RevocationUrls {
            crl: key_url.as_ref().map(|url| format!("{url}/crl")),
            // An identifier in a reserved domain (RFC 6761), because pkilint rejects a URN.
            crl_alias: may_share_subject.then(|| format!("http://steadycert.invalid/crl/{}", record.id)),
            ocsp: base_url.map(|url| url + "/ocsp"),
            ca_issuers: key_url.filter(|_| !chain.is_trust_anchor()).map(|url| url + "/cert.der"),
        };
        Ok(Self {
            record: record.clone(),
            issuer: issuer.name.clone(),
            chain_pem: chain.intermediates().map(certificate_to_pem).collect::<String>().into(),
            chain_expiry: chain.certificates.iter().map(Certificate::not_after).min(),
            chain,
            urls,
            authority: OnceLock::new(),
            backend,
        })
    }

    pub fn id(&self) -> &str {
        &self.record.id
    }

    /// Returns true if its own certificate, or that of an ancestor, is revoked.
    pub fn is_chain_revoked(&self) -> bool {
        self.chain.revoked_issuer.is_some()
    }

    pub fn is_imported(&self) -> bool {
        self.record.origin == Origin::Imported
    }

    pub fn state(&self) -> KeyState {
        self.record.state
    }

    /// Returns the earliest `not_after` in the chain. An SSH key has none.
    pub fn chain_expiry(&self) -> Option<Instant> {
        self.chain_expiry
    }

    pub fn as_current_issuer(&self) -> CurrentIssuer<'_> {
        CurrentIssuer { key_id: self.id(), chain_expiry: self.chain_expiry }
    }

    /// Returns a value that changes whenever a certificate under this issuer may need, or may benefit from, a reissue.
    pub fn compute_stamp(&self) -> i64 {
        let expiry = self.chain_expiry.map_or(0, Instant::unix).to_be_bytes();
        Digest::of(&[self.id().as_bytes(), &expiry].concat()).truncate_to_i64()
    }

    pub fn certificate(&self) -> Option<&Certificate> {
        self.chain.certificates.first()
    }

    /// Returns true if the key's own certificate is the top of its chain.
    pub fn is_trust_anchor(&self) -> bool {
        self.chain.is_trust_anchor()
    }

    pub fn ssh_key(&self) -> Option<&ssh::PublicKey> {
        self.record.ssh.as_ref()
    }

    /// Returns the DER certificates that a TLS server sends after a leaf that this key signed.
    pub fn intermediates(&self) -> impl Iterator<Item = &[u8]> {
        self.chain.intermediates()
    }

    /// Identifies the public key and the subject of each CA up to the trust anchor. Empty if the chain is broken.
    pub(super) fn list_chain_ids(&self) -> Vec<String> {
        if self.chain.uncertified_issuer.is_some() { Vec::new() } else { self.chain.ids.clone() }
    }

    pub(super) fn has_root(&self) -> bool {
        self.chain.has_root
    }

    pub fn chain_pem(&self) -> &Arc<str> {
        &self.chain_pem
    }

    pub fn revocation_urls(&self) -> &RevocationUrls {
        &self.urls
    }

    pub(in crate::service) fn backend(&self) -> &IssuerBackend {
        &self.backend
    }

    /// Returns the subject and the constraints of the X.509 CA.
    pub fn authority(&self) -> Result<&Authority> {
        let parse = || {
            let (certificate, ancestors) = self.chain.certificates.split_first().ok_or_else(|| self.not_certified())?;
            Ok(Authority::new(certificate, ancestors)?)
        };
        self.authority.get_or_init(parse).as_ref().map_err(Clone::clone)
    }

    pub fn require_ssh_key(&self) -> Result<&ssh::PublicKey> {
        self.ssh_key().ok_or_else(|| self.not_certified())
    }

    pub fn check_can_sign(&self, now: Instant) -> Result<()> {
        if let Some(issuer) = self.chain.revoked_issuer.clone() {
            return Err(Error::IssuerChainRevoked { issuer });
        }
        if let Some(issuer) = self.chain.uncertified_issuer.clone() {
            return Err(Error::IssuerNotCertified { issuer });
        }
        match self.chain_expiry {
            Some(chain_expiry) if now >= chain_expiry => {
                Err(Error::IssuerChainExpired { issuer: self.issuer.clone(), chain_expiry })
            }
            _ => Ok(()),
        }
    }

    /// Returns true if the key has no parent issuer, and a certificate in its chain is due for renewal or has expired.
    pub fn needs_manual_rotation(&self, now: Instant) -> bool {
        let is_due = |ca: &ManuallyRenewedCa| ca.validity.renew_at(RenewBefore::ONE_THIRD).is_some_and(|at| now >= at);
        self.record.parent().is_none() && self.chain.manually_renewed.iter().any(is_due)
    }

    /// Returns the warnings that apply to the issuer and to every certificate that this key signed.
    pub fn list_warnings(&self, now: Instant) -> impl Iterator<Item = String> {
        const REMEDY: &str = "rotate it with a higher `key_version`";
        let expiring =
            self.chain.manually_renewed.iter().filter_map(move |ManuallyRenewedCa { description, validity }| {
                let expiry = validity.period.not_after?;
                match State::at(now, validity.renew_at(RenewBefore::ONE_THIRD), Some(expiry)) {
                    State::Expired => Some(format!("{description} expired at {expiry}: {REMEDY}")),
                    State::RenewalDue => {
                        Some(format!("{description} is due for renewal and expires at {expiry}: {REMEDY}"))
                    }
                    State::Valid | State::Revoked => None,
                }
            });
        let revoked = self.chain.revoked_issuer.iter();
        expiring.chain(revoked.map(|name| format!("the certificate of issuer `{name}` is revoked")))
    }

    fn not_certified(&self) -> Error {
        Error::IssuerNotCertified { issuer: self.issuer.clone() }
    }
}
