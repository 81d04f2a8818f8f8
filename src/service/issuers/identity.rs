//! The identity of an issuer key, which is its key pair and its subject: defaults, comparison and replacement.

use super::record::{IssuerRecord, KeyRecord};
use super::request::IssuerRequest;
use crate::pki::random::generate_bytes;
use crate::service::error::{Error, Result};
use crate::spec::x509::Subject;
use crate::spec::{Digest, IssuerSpec, Name, Origin, ssh, x509};
use crate::store::Kind;

/// The number of hexadecimal digits at the end of a generated subject.
const SUFFIX_LENGTH: usize = 12;
/// The subjects of the built-in issuers in a database that was created in stored format 1.
const FORMAT_1_SUBJECTS: [(&str, &str); 2] =
    [("root", "CN=steadycert root CA"), ("default", "CN=steadycert issuing CA")];

/// Returns the spec of `request` with its omitted algorithm and subject taken from `newest`, the issuer's newest key.
/// If the request needs a new key, an omitted subject is generated instead.
pub fn resolve_spec(request: &IssuerRequest, newest: Option<&KeyRecord>) -> Result<IssuerSpec> {
    let mut spec = request.spec.clone();
    let stored = newest.and_then(|key| key.origin.identity());
    if let Some((key, stored)) = spec.origin.key_mut().zip(stored).filter(|_| !request.has_algorithm) {
        key.algorithm = stored.algorithm;
    }
    let keeps_key = newest.is_some_and(|key| key.version == spec.key_version && has_same_source(&spec.origin, key))
        && spec.origin.identity().map(|identity| identity.algorithm) == stored.map(|stored| stored.algorithm);
    if let Some(subject) = spec.origin.subject_mut().filter(|subject| subject.is_empty()) {
        *subject = match stored.and_then(|stored| stored.subject) {
            Some(stored) if keeps_key => stored.clone(),
            _ => generate_subject(&request.id.name, newest)?,
        };
    }
    Ok(spec)
}

/// Returns true if `request`, whose resolved origin is `desired`, describes the key and the subject of `current`.
pub fn has_same_identity(request: &IssuerRequest, desired: &Origin, current: &KeyRecord) -> Result<bool> {
    if !has_same_source(desired, current) || desired.identity() != current.origin.identity() {
        return Ok(false);
    }
    Ok(match (request.certificates.as_ref().map(|bundle| &bundle.certificate), &request.key) {
        // `attach_certificate` rejects a certificate for another key, with a more specific error.
        (Some(certificate), _)
            if current.csr.is_some()
                && (current.certificate.is_none() || certificate.key_id() != current.public_key) =>
        {
            true
        }
        (Some(certificate), _) => KeyRecord::compute_id(certificate.spki(), certificate.subject_der()) == current.id,
        (None, Some(key)) if request.id.kind == Kind::Ssh => key.to_ssh_public_key()?.id() == current.public_key,
        (None, Some(key)) => key.public_key().id() == current.public_key,
        (None, None) => true,
    })
}

/// Returns true if `issuer` is built in and has only the key that the server generated when it created the database.
pub fn has_initial_key(name: &Name, issuer: &IssuerRecord) -> bool {
    let (true, [key @ KeyRecord { version: 1, .. }]) = (issuer.built_in, &issuer.keys[..]) else { return false };
    // Stored format 1 leaves `built_in` set after a replacement, so the key itself is compared with the defaults.
    match &key.origin {
        Origin::GeneratedX509(ca) => {
            let subject = ca.subject.to_string();
            let suffix = subject.strip_prefix(&format!("CN={}", format_subject_prefix(name))).unwrap_or_default();
            let is_generated = suffix.len() == SUFFIX_LENGTH && hex::decode(suffix).is_ok();
            ca.key.algorithm == x509::DEFAULT_KEY_ALGORITHM
                && (FORMAT_1_SUBJECTS.contains(&(name.as_str(), &subject)) || is_generated)
        }
        Origin::GeneratedSsh { key } => key.algorithm == ssh::DEFAULT_KEY_ALGORITHM,
        Origin::External { .. } | Origin::Imported => false,
    }
}

fn has_same_source(desired: &Origin, current: &KeyRecord) -> bool {
    std::mem::discriminant(desired) == std::mem::discriminant(&current.origin)
}

/// Verifiers find CA certificates and CRLs by name, so each key gets its own. The suffix is derived from the
/// `predecessor`, if there is one, so that the `diff` of a dry run has the subject that the real request will use.
fn generate_subject(name: &Name, predecessor: Option<&KeyRecord>) -> Result<Subject> {
    let seed = predecessor.map_or_else(|| generate_bytes::<16>().to_vec(), |key| key.id.clone().into_bytes());
    let common_name = format!("{}{:.SUFFIX_LENGTH$}", format_subject_prefix(name), Digest::of(&seed).to_string());
    Subject::from_common_name(&common_name).map_err(Error::internal)
}

/// Contains spaces, because Java applies DNS constraints to a CN that is a valid host name. `name` is truncated so that
/// the CN has at most 64 characters.
fn format_subject_prefix(name: &Name) -> String {
    format!("steadycert {:.37} CA ", name.as_str())
}
