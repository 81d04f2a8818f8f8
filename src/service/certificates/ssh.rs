//! SSH on the reconcile path.

use super::kind::{CertificateKind, SignedCertificate};
use crate::keys::PrivateKey;
use crate::pki::Signer;
use crate::pki::random::generate_ssh_serial;
use crate::pki::ssh::{CertificateTemplate, format_certificate, sign_certificate};
use crate::service::error::Result;
use crate::service::issuers::IssuerKey;
use crate::spec::ssh::{Profile, PublicKey, normalize_principal};
use crate::spec::{DesiredCertificate, FieldErrors, KeyId, NormalizeInput, ValidityPeriod, normalize_ssh};
use crate::store::Kind;

pub struct Ssh;

impl CertificateKind for Ssh {
    const KIND: Kind = Kind::Ssh;
    type Profile = Profile;
    type PublicKey = PublicKey;

    fn normalize(input: NormalizeInput, errors: &FieldErrors) -> Option<DesiredCertificate<Profile, PublicKey>> {
        normalize_ssh(input, errors)
    }

    fn derive_public_key(key: &PrivateKey) -> Result<PublicKey> {
        Ok(key.to_ssh_public_key()?)
    }

    fn get_key_id(key: &PublicKey) -> KeyId {
        key.id()
    }

    fn check_constraints(_: &IssuerKey, _: &Profile) -> Result<()> {
        Ok(())
    }

    fn sign(
        issuer: &IssuerKey,
        profile: &Profile,
        public_key: &PublicKey,
        validity: ValidityPeriod,
        signer: &dyn Signer,
    ) -> Result<SignedCertificate> {
        let serial = generate_ssh_serial();
        let template = CertificateTemplate { profile, public_key, serial, validity };
        let encoded = sign_certificate(&template, issuer.require_ssh_key()?, signer)?;
        Ok(SignedCertificate { serial: serial.to_be_bytes().into(), encoded })
    }

    fn list_names(profile: &Profile) -> Vec<String> {
        profile.principals.iter().cloned().collect()
    }

    fn has_name(profile: &Profile, name: &str) -> bool {
        normalize_principal(name, profile.cert_type).is_ok_and(|name| profile.principals.contains(&name))
    }

    fn get_warning(profile: &Profile) -> Option<&'static str> {
        let warning = "it has no principals: OpenSSH before 10.3 accepts it for any name, and later versions reject it";
        profile.principals.is_empty().then_some(warning)
    }

    fn format_certificate(certificate: &[u8]) -> String {
        format_certificate(certificate)
    }
}
