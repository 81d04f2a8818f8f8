//! The `status` of a certificate.

use std::sync::Arc;

use super::kind::CertificateKind;
use super::stored::{ImportedChain, StoredCertificate};
use crate::pki::x509::certificate_to_pem;
use crate::service::issuers::{Distrust, Issuer, IssuerKey, IssuerSnapshot};
use crate::service::put::Document;
use crate::service::record::Blob;
use crate::spec::{Instant, Name, NormalizedSpec, State, ValidityPeriod, find_renewal_reason};
use crate::store::Revocation;

pub struct CertificateStatus<K: CertificateKind> {
    pub generation: i64,
    pub state: State,
    pub serial: String,
    pub validity: ValidityPeriod,
    pub renew_at: Option<Instant>,
    pub issuer_key: Option<String>,
    pub certificate: Vec<u8>,
    pub chain: Arc<str>,
    pub ca: Arc<str>,
    pub normalized: NormalizedSpec<K::Profile>,
    pub warnings: Vec<String>,
    pub revocation: Option<Revocation>,
    pub renewal_error: Option<String>,
    /// The PUT that returned this needed no write, and would not have needed one without `dry_run`.
    pub(in crate::service) is_up_to_date: bool,
}

impl<K: CertificateKind> StoredCertificate<K> {
    /// Returns `None` for an import, and if the issuer was deleted.
    pub fn find_issuer<'a>(&self, issuers: &'a IssuerSnapshot) -> Option<&'a Arc<Issuer>> {
        issuers.get(K::KIND, &self.issued.normalized.issuance()?.issuer)
    }

    /// Returns the key that signed the certificate, if it still exists.
    pub fn find_issuer_key<'a>(&self, issuers: &'a IssuerSnapshot) -> Option<&'a Arc<IssuerKey>> {
        self.find_issuer(issuers)?.find_key(self.issued.issuer_key.as_ref()?)
    }

    pub fn into_document(self, name: &Name, issuers: &IssuerSnapshot, now: Instant) -> Document<CertificateStatus<K>> {
        let (issuer, key) = (self.find_issuer(issuers), self.find_issuer_key(issuers));
        let (chain, ca) = match &self.record.imported_chain {
            Some(ImportedChain { intermediates, root }) => {
                let to_pem =
                    |chain: &[Blob]| chain.iter().map(|der| certificate_to_pem(&der.0)).collect::<String>().into();
                (to_pem(intermediates), to_pem(root.as_slice()))
            }
            None => (
                key.map(|key| key.chain_pem().clone()).unwrap_or_default(),
                issuer.map(|issuer| issuer.trust_anchors.clone()).unwrap_or_default(),
            ),
        };
        let (renew_at, validity) = (self.renew_at(), self.issued.validity.period);
        let own_state =
            if self.revocation.is_some() { State::Revoked } else { State::at(now, renew_at, validity.not_after) };
        let distrust = (self.issued.issuer_key.as_ref())
            .filter(|_| matches!(own_state, State::Valid | State::RenewalDue))
            .and_then(|key_id| issuers.find_distrust(K::KIND, issuer.map(|issuer| &issuer.name), key_id));
        let state = if distrust.is_some() { State::Revoked } else { own_state };
        let status = CertificateStatus {
            warnings: self.list_warnings(issuer, key, distrust, state, now),
            generation: self.generation,
            state,
            serial: self.issued.serial,
            validity,
            renew_at,
            issuer_key: self.issued.issuer_key,
            certificate: self.certificate,
            chain,
            ca,
            normalized: self.issued.normalized,
            revocation: self.revocation,
            renewal_error: self.record.renewal_failure.map(|failure| failure.message),
            is_up_to_date: false,
        };
        Document { name: name.clone(), raw: self.record.raw, status: Some(status) }
    }

    fn list_warnings(
        &self,
        issuer: Option<&Arc<Issuer>>,
        key: Option<&Arc<IssuerKey>>,
        distrust: Option<Distrust>,
        state: State,
        now: Instant,
    ) -> Vec<String> {
        let mut warnings = Vec::from_iter(distrust.as_ref().map(Distrust::to_string));
        if self.issued.predecessor.as_ref().is_some_and(|predecessor| predecessor.is_reverted) {
            warnings.push(
                "the spec reverted to that of two generations ago: two writers may be overwriting each other".into(),
            );
        }
        let Some(spec) = self.issued.normalized.issuance() else { return warnings };
        let validity = &self.issued.validity;
        warnings.extend(K::get_warning(&spec.profile).map(String::from));
        if spec.validity.fixed_start().is_none() && validity.period.not_before > Some(now) {
            warnings
                .push("it is not valid yet, because a clock was or is wrong: check the clocks and PUT it again".into());
        }
        if let Some(expiry) = validity.period.not_after.filter(|_| validity.truncated) {
            warnings.push(format!("`not_after` was truncated to {expiry}, when the issuer's chain expires"));
        }
        match key {
            Some(key) => {
                warnings.extend(key.list_warnings(now));
                if let Some(expiry) = key.chain_expiry().filter(|&expiry| validity.period.not_after > Some(expiry)) {
                    warnings
                        .push(format!("the issuer's chain now expires before it does, at {expiry}: renew the issuer"));
                }
            }
            None if distrust.is_some() => {}
            None => warnings.push("the issuer key that signed it was deleted, so it has no chain".into()),
        }
        if matches!(state, State::RenewalDue | State::Expired)
            && let Some(Ok(active_key)) = issuer.map(|issuer| issuer.active_key())
            && find_renewal_reason(
                validity,
                self.record.settings.renew_before,
                &spec.validity,
                active_key.chain_expiry(),
                now,
            )
            .is_none()
        {
            warnings.push(
                "it is not renewed, because a new one would expire no later: extend `not_after`, or renew the issuer"
                    .into(),
            );
        }
        warnings
    }
}
