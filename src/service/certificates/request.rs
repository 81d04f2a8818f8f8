//! Parses, normalizes and authorizes a certificate PUT.

use std::sync::Arc;

use super::dry_run::DryRunState;
use super::kind::CertificateKind;
use super::status::CertificateStatus;
use super::stored::{ImportedChain, StoredCertificate};
use crate::auth::{Approved, approve};
use crate::keys::{PrivateKey, SigningPool};
use crate::pki::x509::{Certificate, CertificateBundle};
use crate::service::authentication::{CachedPolicy, RequestContext};
use crate::service::error::{Error, Result};
use crate::service::import::{ImportedMaterial, parse_import};
use crate::service::put::PutRequest;
use crate::service::record::Blob;
use crate::spec::{
    Content, DesiredCertificate, Digest, ImportAttachments, ImportedCertificate, Instant, Name, NormalizeInput,
    NormalizedSpec, ParsedEnvelope, RawSpec, Settings,
};
use crate::store::Precondition;

/// A normalized and authorized request for a certificate. Nothing after it depends on how the request arrived.
pub struct IssuanceRequest<K: CertificateKind> {
    pub raw: RawSpec,
    pub approved: Arc<Approved<K::Profile>>,
    pub material: KeyMaterial<K>,
    /// Satisfied while the policy that approved the request is unchanged.
    pub policy_precondition: Option<Arc<Precondition>>,
}

/// The keys and certificates that the normalized spec refers to by digest.
pub enum KeyMaterial<K: CertificateKind> {
    /// The caller's public key, or `None` if the server generates the key.
    Issue(Option<K::PublicKey>),
    Import(Box<Import>),
}

pub struct Import {
    pub certificate: Certificate,
    pub chain: ImportedChain,
    /// If `None`, a stored key that matches `certificate` is retained.
    pub key: Option<PrivateKey>,
}

impl<K: CertificateKind> IssuanceRequest<K> {
    pub async fn parse(
        pool: &SigningPool,
        context: &RequestContext,
        dry_run_state: Option<&DryRunState>,
        put: &PutRequest<'_, CertificateStatus<K>>,
        stored: Option<&StoredCertificate<K>>,
        now: Instant,
    ) -> Result<Self> {
        let (caller, name) = (context.caller(), put.name);
        // An invalid policy name is reported below, together with the other field errors.
        let policy_name = put.get_spec_field("policy").and_then(|policy| policy.as_str()?.trim().parse::<Name>().ok());
        caller.require_policy(policy_name.as_ref())?;
        let policy = match &policy_name {
            Some(policy_name) => Some(resolve_policy(context, dry_run_state, policy_name).await?),
            None => None,
        };
        let (policy, policy_precondition) =
            policy.map_or((None, None), |cached| (Some(cached.policy), cached.precondition));
        let defaults = policy.as_deref().map(|policy| policy.resolve_defaults::<K::Profile>(caller.claims()));
        let defaults = defaults.transpose()?.unwrap_or_default();
        let ParsedEnvelope { envelope, spec: desired } = put.parse_envelope(|envelope, errors| {
            let stored = stored.map(|stored| &stored.record.raw.spec);
            let desired =
                K::normalize(NormalizeInput { name, spec: &envelope.raw.spec, defaults: &defaults, stored }, errors);
            if !matches!(desired, Some(DesiredCertificate::Import { .. })) {
                envelope.secrets.reject_if_present(errors);
            }
            desired
        })?;
        let (normalized, material) = match desired {
            DesiredCertificate::Issue { normalized, public_key } => (normalized, KeyMaterial::Issue(public_key)),
            DesiredCertificate::Import { settings, certificate_pem } => {
                let provided = Box::pin(parse_import(pool, context.queue_policy(), certificate_pem, &envelope.secrets));
                let import = Import::merge(provided.await?, stored)?;
                (import.normalize(settings, stored), KeyMaterial::Import(Box::new(import)))
            }
        };
        let approved = Arc::new(approve(caller, name, policy.as_deref(), normalized, now)?);
        Ok(Self { raw: envelope.raw, approved, material, policy_precondition })
    }
}

async fn resolve_policy(
    context: &RequestContext,
    dry_run_state: Option<&DryRunState>,
    name: &Name,
) -> Result<CachedPolicy> {
    let policy = match dry_run_state.and_then(|state| state.policies.get(name)) {
        Some(policy) => Some(CachedPolicy { policy: policy.clone(), precondition: None }),
        None => context.find_policy(name).await?,
    };
    policy.ok_or_else(|| {
        Error::field("spec.policy", format!("there is no policy `{name}`: PUT /v1/policies/{name} first"))
    })
}

impl Import {
    /// Completes `provided` from `stored`. Responses never contain `secrets`, so a repeated PUT may omit them.
    fn merge<K: CertificateKind>(provided: ImportedMaterial, stored: Option<&StoredCertificate<K>>) -> Result<Self> {
        let ImportedMaterial { certificates, key } = provided;
        let stored_import = stored.and_then(|stored| Some((stored, stored.record.imported_chain.as_ref()?)));
        let (certificate, chain) = match (certificates, stored_import) {
            (Some(CertificateBundle { certificate, chain, root }), _) => {
                // A self-signed certificate is its own trust anchor.
                let root = root.as_ref().or(certificate.is_self_signed().then_some(&certificate)).map(Blob::from);
                (certificate, ImportedChain { intermediates: chain.iter().map(Blob::from).collect(), root })
            }
            (None, Some((stored, chain))) => (Certificate::from_der(stored.certificate.clone())?, chain.clone()),
            (None, None) => {
                return Err(Error::field("spec.certificate", "is required: send the certificate, or `secrets.pkcs12`"));
            }
        };
        let stored_key_id =
            stored_import.and_then(|(stored, _)| stored.encrypted_key.as_ref().map(|_| stored.issued.key));
        match (&key, stored_key_id) {
            (Some(key), _) if key.public_key().id() != certificate.key_id() => {
                Err(Error::field("secrets.private_key", "does not match the stored certificate"))
            }
            (None, Some(stored_key_id)) if stored_key_id != certificate.key_id() => Err(Error::field(
                "secrets.private_key",
                "is required, because the stored key does not match this certificate; to store no key, DELETE first",
            )),
            _ => Ok(Self { certificate, chain, key }),
        }
    }

    /// Returns the encrypted key in `stored`, if it matches this certificate.
    pub fn find_stored_key<'a, K: CertificateKind>(
        &self,
        stored: Option<&'a StoredCertificate<K>>,
    ) -> Option<&'a Vec<u8>> {
        stored.filter(|stored| stored.issued.key == self.certificate.key_id())?.encrypted_key.as_ref()
    }

    fn normalize<K: CertificateKind>(
        &self,
        settings: Settings,
        stored: Option<&StoredCertificate<K>>,
    ) -> NormalizedSpec<K::Profile> {
        let imported = ImportedCertificate {
            certificate: Digest::of(self.certificate.der()),
            subject: self.certificate.subject_text().into(),
            sans: self.certificate.sans().iter().cloned().collect(),
        };
        let chain = self.chain.intermediates.iter().chain(&self.chain.root).map(|der| Digest::of(&der.0)).collect();
        let has_key = self.key.is_some() || self.find_stored_key(stored).is_some();
        let attachments = Some(ImportAttachments { chain, has_key });
        NormalizedSpec { content: Content::Imported(imported), settings: Settings { attachments, ..settings } }
    }
}
