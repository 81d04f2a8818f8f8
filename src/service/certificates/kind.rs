//! The differences between X.509 and SSH on the reconcile path.

use serde::{Serialize, de::DeserializeOwned};

use crate::keys::PrivateKey;
use crate::pki::Signer;
use crate::policy::PolicyTarget;
use crate::service::error::Result;
use crate::service::issuers::IssuerKey;
use crate::spec::{DesiredCertificate, FieldErrors, KeyId, NormalizeInput, ValidityPeriod};
use crate::store::Kind;

pub trait CertificateKind: Send + Sync + Sized + 'static {
    const KIND: Kind;
    type Profile: PolicyTarget + Clone + Eq + Serialize + DeserializeOwned + Send + Sync + 'static;
    type PublicKey: Clone + Send + Sync + 'static;

    fn normalize(
        input: NormalizeInput,
        errors: &FieldErrors,
    ) -> Option<DesiredCertificate<Self::Profile, Self::PublicKey>>;
    fn derive_public_key(key: &PrivateKey) -> Result<Self::PublicKey>;
    fn get_key_id(key: &Self::PublicKey) -> KeyId;

    /// Fails if the constraints of the issuer's chain do not allow `profile`.
    fn check_constraints(issuer: &IssuerKey, profile: &Self::Profile) -> Result<()>;
    fn sign(
        issuer: &IssuerKey,
        profile: &Self::Profile,
        public_key: &Self::PublicKey,
        validity: ValidityPeriod,
        signer: &dyn Signer,
    ) -> Result<SignedCertificate>;

    /// Returns the SANs or principals that list filters search.
    fn list_names(profile: &Self::Profile) -> Vec<String>;

    /// Returns true if the filter value `name` matches one of [`Self::list_names`].
    fn has_name(profile: &Self::Profile, name: &str) -> bool {
        Self::list_names(profile).iter().any(|candidate| candidate == name)
    }

    fn get_warning(profile: &Self::Profile) -> Option<&'static str>;
    fn format_certificate(certificate: &[u8]) -> String;
}

pub struct SignedCertificate {
    pub serial: Vec<u8>,
    pub encoded: Vec<u8>,
}
