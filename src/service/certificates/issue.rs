//! Creates a new generation: first every check that can reject it, then the key and the signature.

use std::sync::Arc;

use super::kind::{CertificateKind, SignedCertificate};
use super::plan::{Observation, Plan};
use super::request::KeyMaterial;
use super::stored::{NameRecord, StoredCertificate};
use crate::auth::{Approved, Scope};
use crate::keys::{PrivateKey, SigningPool};
use crate::pki::x509::Certificate;
use crate::service::authentication::RequestContext;
use crate::service::error::{Error, Result};
use crate::service::issued::{IssuedRecord, Predecessor, format_serial};
use crate::service::issuers::IssuerKey;
use crate::service::record;
use crate::spec::{Content, Digest, EffectiveValidity, IssuanceSpec, KeyAlgorithm, KeyId, KeySource, Name, Reason};
use crate::store::{IssuedRow, Store};

/// A new generation that has passed every check. A dry run stops here.
pub enum CheckedIssuance<K: CertificateKind> {
    Sign { issuer_key: Arc<IssuerKey>, leaf_key: LeafKey<K>, validity: EffectiveValidity },
    Import(Box<Certificate>),
}

pub enum LeafKey<K: CertificateKind> {
    Provided(K::PublicKey),
    Reused(PrivateKey),
    Generate(KeyAlgorithm),
}

pub struct NewGeneration<K: CertificateKind> {
    pub stored: StoredCertificate<K>,
    pub row: IssuedRow,
}

pub async fn check_issuance<K: CertificateKind>(store: &Store, plan: &Plan<'_, K>) -> Result<CheckedIssuance<K>> {
    let (spec, issuer_key, public_key) =
        match (&plan.request.material, plan.request.approved.issuance(), &plan.issuer_key) {
            (KeyMaterial::Import(_), ..) if plan.result.reasons == [Reason::Forced] => {
                return Err(Error::ImportNotReissuable);
            }
            (KeyMaterial::Import(import), ..) => {
                return Ok(CheckedIssuance::Import(Box::new(import.certificate.clone())));
            }
            (KeyMaterial::Issue(public_key), Some(spec), Some(issuer_key)) => (spec, issuer_key, public_key),
            _ => return Err(Error::internal("a certificate to sign has no issuer")),
        };
    let now = plan.observed.now;
    if let Some(not_after) = spec.validity.compute_not_after(now).filter(|not_after| *not_after <= now) {
        return Err(Error::field(
            "spec.not_after",
            format!("is in the past ({not_after}), and a new certificate is needed"),
        ));
    }
    issuer_key.check_can_sign(now)?;
    let validity = spec.validity.resolve(now, issuer_key.chain_expiry());
    if let Some(chain_expiry) = validity.period.not_after.filter(|not_after| *not_after <= validity.start) {
        return Err(Error::IssuerChainExpiresBeforeStart { issuer: spec.issuer.clone(), chain_expiry });
    }
    let leaf_key = choose_leaf_key(store, plan, spec, public_key.as_ref()).await?;
    Ok(CheckedIssuance::Sign { issuer_key: issuer_key.clone(), leaf_key, validity })
}

pub async fn create_generation<K: CertificateKind>(
    pool: &SigningPool,
    context: &RequestContext,
    plan: &Plan<'_, K>,
    issuance: CheckedIssuance<K>,
    record: NameRecord,
) -> Result<NewGeneration<K>> {
    let Observation { name, stored: previous, last_generation, issuers, now, .. } = &plan.observed;
    let (SignedCertificate { serial, encoded }, key_id, private_key, validity) = match issuance {
        CheckedIssuance::Import(imported) => {
            let certificate = SignedCertificate { serial: imported.serial().into(), encoded: imported.der().into() };
            (
                certificate,
                imported.key_id(),
                None,
                EffectiveValidity::from_dates(imported.not_before(), imported.not_after()),
            )
        }
        CheckedIssuance::Sign { issuer_key, leaf_key, validity } => {
            let (public_key, private_key) = match leaf_key {
                LeafKey::Provided(public_key) => (public_key, None),
                LeafKey::Reused(key) => (K::derive_public_key(&key)?, Some(key)),
                LeafKey::Generate(algorithm) => {
                    let key = pool.generate_key(algorithm, context.queue_policy()).await??;
                    (K::derive_public_key(&key)?, Some(key))
                }
            };
            let key_id = K::get_key_id(&public_key);
            (
                sign_leaf::<K>(&plan.request.approved, &issuer_key, public_key, validity).await?,
                key_id,
                private_key,
                validity,
            )
        }
    };
    let issued = IssuedRecord {
        normalized: (**plan.request.approved).clone(),
        serial: format_serial(K::KIND, &serial),
        key: key_id,
        issuer_key: plan.issuer_key.as_ref().map(|key| key.id().into()),
        validity,
        issued_at: *now,
        actor: context.caller().id().to_string(),
        reasons: plan.result.reasons.clone(),
        predecessor: previous.as_ref().map(|previous| describe_predecessor(plan, previous)).transpose()?,
        subject_issuer: None,
    };
    let generation = last_generation + 1;
    // The serial of an import is not indexed: it could collide with one of ours, and only its CA can revoke it.
    let serial = plan.issuer_key.is_some().then_some(serial);
    let row = IssuedRow { name: Some((*name).clone()), generation, ..issued.to_row(K::KIND, serial, encoded.clone())? };
    let mut stored = StoredCertificate {
        generation,
        issued_id: None,
        record,
        issued,
        certificate: encoded,
        encrypted_key: None,
        revocation: None,
    };
    if let Some(private_key) = private_key {
        stored.set_private_key(name, &private_key, issuers.encryptor())?;
    }
    Ok(NewGeneration { stored, row })
}

/// The only function that signs a leaf. It requires an [`Approved`], so no caller can skip authorization.
async fn sign_leaf<K: CertificateKind>(
    approved: &Arc<Approved<K::Profile>>,
    issuer_key: &Arc<IssuerKey>,
    public_key: K::PublicKey,
    validity: EffectiveValidity,
) -> Result<SignedCertificate> {
    let (approved, issuer) = (approved.clone(), issuer_key.clone());
    issuer_key
        .backend()
        .sign(move |signer| {
            let spec = approved.issuance().ok_or_else(|| Error::internal("an import cannot be signed"))?;
            K::sign(&issuer, &spec.profile, &public_key, validity.period, signer)
        })
        .await
}

async fn choose_leaf_key<K: CertificateKind>(
    store: &Store,
    plan: &Plan<'_, K>,
    spec: &IssuanceSpec<K::Profile>,
    provided: Option<&K::PublicKey>,
) -> Result<LeafKey<K>> {
    let Observation { name, stored, issuers, .. } = &plan.observed;
    let algorithm = match spec.key {
        KeySource::Server(algorithm) => algorithm,
        KeySource::Caller(id) if issuers.is_issuer_key(id) => {
            let has_csr = plan.request.raw.spec.get("csr").is_some_and(|csr| csr.is_string());
            let field = if has_csr { "spec.csr" } else { "spec.public_key" };
            return Err(Error::field(field, "is an issuer's own key: generate a separate key for this certificate"));
        }
        KeySource::Caller(id) if is_compromised(store, plan, id).await? => return Err(Error::KeyCompromised),
        KeySource::Caller(_) => {
            return provided
                .cloned()
                .map(LeafKey::Provided)
                .ok_or_else(|| Error::internal("the caller's key is missing"));
        }
    };
    if plan.request.approved.settings.reuse_key
        && let Some(stored) = stored
        && stored.encrypted_key.is_some()
        && stored.issued.normalized.issuance().is_some_and(|current| current.key == spec.key)
        && !is_compromised(store, plan, stored.issued.key).await?
    {
        return Ok(LeafKey::Reused(stored.decrypt_private_key(name, issuers.encryptor())?));
    }
    Ok(LeafKey::Generate(algorithm))
}

/// A report by a caller that is not an admin applies only to the names in that caller's scope.
async fn is_compromised<K: CertificateKind>(store: &Store, plan: &Plan<'_, K>, key: KeyId) -> Result<bool> {
    if plan.observed.epochs.compromises == 0 {
        return Ok(false);
    }
    let (name, policy) =
        (plan.observed.name.as_str(), plan.request.approved.settings.policy.as_ref().map(Name::as_str));
    for scope in store.list_compromise_scopes(key).await? {
        if record::decode::<Option<Scope>>(&scope)?.is_none_or(|scope| scope.contains(name, policy)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn describe_predecessor<K: CertificateKind>(
    plan: &Plan<'_, K>,
    previous: &StoredCertificate<K>,
) -> Result<Predecessor> {
    let compute_digest = |content: &Content<K::Profile>| {
        record::encode(content).map(|text| Digest::of(text.as_bytes()).truncate_to_i64())
    };
    let content_digest = compute_digest(&previous.issued.normalized.content)?;
    let desired_digest = compute_digest(&plan.request.approved.content)?;
    let is_reverted = desired_digest != content_digest
        && previous.issued.predecessor.as_ref().is_some_and(|earlier| earlier.content_digest == desired_digest);
    Ok(Predecessor { diff: plan.result.diff.clone(), policy: previous.policy().cloned(), content_digest, is_reverted })
}
