//! X.509 on the reconcile path.

use super::kind::{CertificateKind, SignedCertificate};
use crate::keys::PrivateKey;
use crate::pki::Signer;
use crate::pki::random::generate_x509_serial;
use crate::pki::x509::{LeafTemplate, PemKeyParser, certificate_to_pem};
use crate::service::error::{Error, Result};
use crate::service::issuers::IssuerKey;
use crate::spec::x509::{Profile, PublicKey};
use crate::spec::{DesiredCertificate, FieldErrors, KeyId, NormalizeInput, ValidityPeriod, normalize_x509};
use crate::store::Kind;

pub struct X509;

impl CertificateKind for X509 {
    const KIND: Kind = Kind::X509;
    type Profile = Profile;
    type PublicKey = PublicKey;

    fn normalize(input: NormalizeInput, errors: &FieldErrors) -> Option<DesiredCertificate<Profile, PublicKey>> {
        normalize_x509(input, &PemKeyParser, errors)
    }

    fn derive_public_key(key: &PrivateKey) -> Result<PublicKey> {
        Ok(key.public_key().clone())
    }

    fn get_key_id(key: &PublicKey) -> KeyId {
        key.id()
    }

    fn check_constraints(issuer: &IssuerKey, profile: &Profile) -> Result<()> {
        Ok(issuer.authority()?.check_leaf_names(&profile.subject, &profile.sans)?)
    }

    fn sign(
        issuer: &IssuerKey,
        profile: &Profile,
        public_key: &PublicKey,
        validity: ValidityPeriod,
        signer: &dyn Signer,
    ) -> Result<SignedCertificate> {
        let ValidityPeriod { not_before: Some(not_before), not_after: Some(not_after) } = validity else {
            return Err(Error::internal("an X.509 certificate requires `not_before` and `not_after`"));
        };
        let serial = generate_x509_serial();
        let template = LeafTemplate { profile, public_key, serial: &serial, not_before, not_after };
        let encoded = issuer.authority()?.sign_leaf(&template, issuer.revocation_urls(), signer)?;
        Ok(SignedCertificate { serial, encoded })
    }

    fn list_names(profile: &Profile) -> Vec<String> {
        profile.sans.iter().map(ToString::to_string).collect()
    }

    fn get_warning(_: &Profile) -> Option<&'static str> {
        None
    }

    fn format_certificate(certificate: &[u8]) -> String {
        certificate_to_pem(certificate)
    }
}
