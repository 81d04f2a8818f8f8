//! Creates issuer keys and signs their CA certificates.

use super::backend::{KeyRef, encrypt_key};
use super::changeset::IssuerChangeset;
use super::key::IssuerKey;
use super::record::{CaCertificate, IssuerId, KeyRecord, KeyState, ParentKey, SignedBy};
use super::request::IssuerRequest;
use crate::keys::{PrivateKey, QueuePolicy};
use crate::pki::random::generate_x509_serial;
use crate::pki::x509::{Authority, CaTemplate, Certificate, RevocationUrls, create_ca_csr, encode_subject, sign_root};
use crate::service::error::{Error, Result};
use crate::service::issued::{IssuedRecord, format_serial};
use crate::service::record::Blob;
use crate::spec::{
    Content, GeneratedCa, Instant, IssuanceSpec, IssuerSpec, KeyAlgorithm, KeySource, Name, NormalizedSpec, Origin,
    Reason, RenewBefore, Settings, ValiditySpec, x509,
};
use crate::store::Kind;

/// Returns a pending key for `request` and its resolved `spec`: the imported one, or a generated one.
pub async fn create_key(
    changeset: &mut IssuerChangeset<'_>,
    request: &IssuerRequest,
    spec: &IssuerSpec,
) -> Result<KeyRecord> {
    let id = &request.id;
    let identity = spec.origin.identity();
    let private_key = match (&identity, &request.key) {
        (Some(_), _) if changeset.dry_run => generate_placeholder_key()?,
        (Some(identity), _) => changeset.pool.generate_key(identity.algorithm, &QueuePolicy::Wait).await??,
        (None, Some(key)) => key.clone(),
        (None, None) => return Err(Error::field("secrets.private_key", "is required: send the CA's private key")),
    };
    let ssh = (id.kind == Kind::Ssh).then(|| private_key.to_ssh_public_key()).transpose()?;
    let public_key = ssh.as_ref().map_or(private_key.public_key().id(), |ssh| ssh.id());
    let subject_der = identity.and_then(|identity| identity.subject).map(encode_subject).unwrap_or_default();
    let mut key = KeyRecord {
        id: KeyRecord::compute_id(private_key.public_key().spki(), &subject_der),
        public_key,
        version: spec.key_version,
        state: KeyState::Pending,
        published_at: changeset.now,
        encrypted_key: encrypt_key(changeset.snapshot.encryptor(), id, public_key, &private_key)?,
        origin: spec.origin.clone(),
        ssh,
        csr: None,
        certificate: None,
    };
    match &spec.origin {
        Origin::GeneratedX509(_) => certify_key(changeset, id, &mut key, &[])?,
        Origin::External { .. } if request.certificates.is_some() => {
            return Err(Error::field(
                "spec.certificate",
                "cannot match the key that this request generates: omit it, have `status.csr` signed, then PUT it",
            ));
        }
        Origin::External { subject, .. } => key.csr = Some(create_ca_csr(subject, &*private_key.to_signer()?)?),
        Origin::Imported if id.kind == Kind::X509 => attach_certificate(changeset, request, &mut key)?,
        Origin::Imported | Origin::GeneratedSsh { .. } => {}
    }
    Ok(key)
}

/// Validates the certificate in `request` and stores it in `key`.
pub fn attach_certificate(changeset: &IssuerChangeset, request: &IssuerRequest, key: &mut KeyRecord) -> Result<()> {
    let Some(bundle) = &request.certificates else {
        return Err(Error::field("spec.certificate", "is required: send the CA's certificate"));
    };
    let private_key = KeyRef::new(&request.id, key).load(changeset.snapshot.encryptor())?;
    bundle.check_can_issue(changeset.now)?;
    bundle.certificate.check_public_key(private_key.public_key())?;
    Authority::new(&bundle.certificate, &bundle.chain)?;
    if !key.is_published() {
        key.published_at = changeset.now;
    }
    key.id = KeyRecord::compute_id(bundle.certificate.spki(), bundle.certificate.subject_der());
    key.certificate = Some(CaCertificate::from_bundle(bundle));
    Ok(())
}

/// Signs a certificate for a generated X.509 key: with its parent's active key, or self-signed if it has no parent.
pub fn certify_key(
    changeset: &mut IssuerChangeset,
    id: &IssuerId,
    key: &mut KeyRecord,
    reasons: &[Reason],
) -> Result<()> {
    let Origin::GeneratedX509(ca) = &key.origin else { return Ok(()) };
    let now = changeset.now;
    let find_parent_key =
        |name| changeset.snapshot.resolve_reference("spec.parent", Kind::X509, name)?.active_key().cloned();
    let parent_key = ca.parent.as_ref().map(find_parent_key).transpose()?;
    if let Some(parent_key) = &parent_key {
        check_parent_key(parent_key, ca, now)?;
    }
    let chain_expiry = parent_key.as_ref().and_then(|parent_key| parent_key.chain_expiry());
    let mut validity = ValiditySpec::from_lifetime(ca.lifetime).resolve(now, chain_expiry);
    // The clock may be behind instead, and a root or a replaced key is never renewed, so its expiry must not move earlier.
    if reasons.contains(&Reason::NotYetValid) && (ca.parent.is_none() || key.state == KeyState::Previous) {
        let old_expiry = key.certificate.as_ref().and_then(|old| old.validity.period.not_after);
        validity.period.not_after = validity.period.not_after.max(old_expiry.into_iter().chain(chain_expiry).min());
    }
    let private_key = KeyRef::new(id, key).load(changeset.snapshot.encryptor())?;
    let serial = generate_x509_serial();
    let template = CaTemplate {
        subject: &ca.subject,
        public_key: private_key.public_key(),
        serial: &serial,
        not_before: validity.period.not_before.unwrap_or(now),
        not_after: validity.period.not_after.unwrap_or(now),
        path_length: ca.path_length,
        name_constraints: &ca.name_constraints,
    };
    let der = match &parent_key {
        _ if changeset.dry_run => sign_with_placeholder_key(&template)?,
        Some(parent) => {
            parent.authority()?.sign_ca(&template, parent.revocation_urls(), &*parent.backend().load_signer()?)?
        }
        None => sign_root(&template, &*private_key.to_signer()?)?,
    };
    let mut signed_by = SignedBy::Itself;
    if let Some((issuer, parent_key)) = ca.parent.clone().zip(parent_key) {
        // An intermediate is recorded like a leaf, so that it can be found and revoked by serial.
        let record = IssuedRecord {
            normalized: to_normalized_spec(ca, &issuer),
            serial: format_serial(Kind::X509, &serial),
            key: key.public_key,
            issuer_key: Some(parent_key.id().into()),
            validity,
            issued_at: validity.start,
            actor: changeset.caller.id().to_string(),
            reasons: reasons.into(),
            predecessor: None,
            subject_issuer: Some(id.name.clone()),
        };
        changeset.write.issued.push(record.to_row(Kind::X509, Some(serial), der.clone())?);
        signed_by = SignedBy::Parent(ParentKey { issuer, key_id: parent_key.id().into() });
    }
    key.certificate = Some(CaCertificate { der: Blob(der), validity, signed_by, revoked: false });
    Ok(())
}

fn check_parent_key(parent_key: &IssuerKey, ca: &GeneratedCa, now: Instant) -> Result<()> {
    parent_key.check_can_sign(now)?;
    parent_key.authority()?.check_subordinate_ca(&ca.subject, ca.path_length)?;
    if parent_key.certificate().is_some_and(|parent| parent.subject_der() == encode_subject(&ca.subject)) {
        let message = "is its parent's subject, which breaks path building in verifiers: choose another subject";
        return Err(Error::field("spec.subject", message));
    }
    Ok(())
}

fn to_normalized_spec(ca: &GeneratedCa, parent: &Name) -> NormalizedSpec<x509::Profile> {
    let (sans, usages, key_usages, extensions) = Default::default();
    NormalizedSpec {
        content: Content::Signed(IssuanceSpec {
            issuer: parent.clone(),
            key: KeySource::Server(ca.key.algorithm),
            validity: ValiditySpec::from_lifetime(ca.lifetime),
            profile: x509::Profile { subject: ca.subject.clone(), sans, usages, key_usages, extensions },
        }),
        settings: Settings {
            renew_before: RenewBefore::ONE_THIRD,
            auto_renew: true,
            reuse_key: true,
            policy: None,
            attachments: None,
        },
    }
}

fn generate_placeholder_key() -> Result<PrivateKey> {
    Ok(PrivateKey::generate(KeyAlgorithm::EcdsaP256)?)
}

/// Returns an untrusted certificate with the subject, constraints and dates of `template`.
fn sign_with_placeholder_key(template: &CaTemplate) -> Result<Vec<u8>> {
    let key = generate_placeholder_key()?;
    let signer = key.to_signer()?;
    let root_template = CaTemplate {
        public_key: key.public_key(),
        path_length: None,
        name_constraints: &Default::default(),
        ..*template
    };
    let root = Certificate::from_der(sign_root(&root_template, &*signer)?)?;
    Ok(Authority::new(&root, &[])?.sign_ca(template, &RevocationUrls::default(), &*signer)?)
}
