//! Checks that strict verifiers will accept the certificates that an imported CA issues.

use std::collections::HashSet;

use x509_parser::{
    certificate::X509Certificate,
    extensions::{KeyUsage, ParsedExtension},
};

use super::{
    bundle::CertificateBundle,
    certificate::{Certificate, find_subject_key_id},
    name_constraints::CaNameConstraints,
};
use crate::{
    pki::{CaViolation, CertificateDefect, Result, oid},
    spec::Instant,
};

/// The extensions that OpenSSL allows a CA to mark critical. Key identifiers are not among them.
const SUPPORTED_CRITICAL_EXTENSIONS: [oid::Arcs; 10] = [
    oid::BASIC_CONSTRAINTS,
    oid::CERTIFICATE_POLICIES,
    oid::CRL_DISTRIBUTION_POINTS,
    oid::EXTENDED_KEY_USAGE,
    oid::INHIBIT_ANY_POLICY,
    oid::KEY_USAGE,
    oid::NAME_CONSTRAINTS,
    oid::POLICY_CONSTRAINTS,
    oid::POLICY_MAPPINGS,
    oid::SUBJECT_ALT_NAME,
];

impl CertificateBundle {
    /// Checks the certificate, each of its ancestors, and the constraints that they place on their subordinates.
    pub fn check_can_issue(&self, now: Instant) -> Result<()> {
        check_ca_certificate(&self.certificate, now)?;
        if !find_key_usage(&self.certificate.parse()?).is_some_and(|usage| usage.crl_sign()) {
            return Err(self.certificate.to_error(CertificateDefect::InvalidCa(CaViolation::MissingCrlSign)));
        }
        let mut subordinates = vec![&self.certificate];
        for ancestor in self.chain.iter().chain(&self.root) {
            check_ca_certificate(ancestor, now)?;
            let subordinate_count = subordinates.len();
            if let Some(path_length) = ancestor.path_length().filter(|length| (*length as usize) < subordinate_count) {
                return Err(ancestor.to_error(CertificateDefect::PathLengthTooShort { path_length, subordinate_count }));
            }
            if let Some(constraints) = CaNameConstraints::from_certificate(ancestor)? {
                subordinates.iter().try_for_each(|subordinate| constraints.check_subordinate_ca(subordinate))?;
            }
            subordinates.push(ancestor);
        }
        Ok(())
    }
}

fn check_ca_certificate(certificate: &Certificate, now: Instant) -> Result<()> {
    if let Some(violation) = find_violation(certificate)? {
        return Err(certificate.to_error(CertificateDefect::InvalidCa(violation)));
    }
    certificate.require_supported_key()?;
    let (not_before, not_after) = (certificate.not_before(), certificate.not_after());
    if now >= not_after {
        return Err(certificate.to_error(CertificateDefect::Expired { not_after }));
    }
    if now < not_before {
        return Err(certificate.to_error(CertificateDefect::NotYetValid { not_before }));
    }
    Ok(())
}

/// Returns the first reason for which `openssl verify -x509_strict` or webpki would reject a CA certificate.
fn find_violation(certificate: &Certificate) -> Result<Option<CaViolation>> {
    let (parsed, is_root) = (certificate.parse()?, certificate.is_self_signed());
    let basic_constraints = parsed.basic_constraints().ok().flatten();
    let has_authority_key_id = parsed
        .extensions()
        .iter()
        .any(|extension| matches!(extension.parsed_extension(), ParsedExtension::AuthorityKeyIdentifier(_)));
    let signature_oid = oid::to_arcs(&parsed.signature_algorithm.algorithm);
    let requirements = [
        (basic_constraints.as_ref().is_some_and(|extension| extension.value.ca), CaViolation::NotCa),
        (find_key_usage(&parsed).is_some_and(|usage| usage.key_cert_sign()), CaViolation::MissingKeyCertSign),
        (basic_constraints.is_some_and(|extension| extension.critical), CaViolation::NonCriticalBasicConstraints),
        (find_subject_key_id(&parsed).is_some_and(|id| !id.is_empty()), CaViolation::MissingSubjectKeyId),
        (is_root || has_authority_key_id, CaViolation::MissingAuthorityKeyId),
        (is_root || !matches!(signature_oid.as_slice(), oid::RSA_SHA1 | oid::ECDSA_SHA1), CaViolation::Sha1Signature),
        (parsed.subject.iter_attributes().next().is_some(), CaViolation::EmptySubject),
    ];
    let first_unmet = requirements.into_iter().find_map(|(is_met, violation)| (!is_met).then_some(violation));
    Ok(find_extension_violation(&parsed).or(first_unmet))
}

fn find_extension_violation(certificate: &X509Certificate) -> Option<CaViolation> {
    let mut seen_oids = HashSet::new();
    certificate.extensions().iter().find_map(|extension| {
        let is_supported = SUPPORTED_CRITICAL_EXTENSIONS.contains(&oid::to_arcs(&extension.oid).as_slice());
        let oid = extension.oid.to_string();
        if !seen_oids.insert(&extension.oid) {
            Some(CaViolation::DuplicateExtension { oid })
        } else if extension.critical && !is_supported {
            Some(CaViolation::UnsupportedCriticalExtension { oid })
        } else if is_supported && extension.parsed_extension().error().is_some() {
            Some(CaViolation::MalformedExtension { oid })
        } else {
            None
        }
    })
}

fn find_key_usage(certificate: &X509Certificate) -> Option<KeyUsage> {
    Some(*certificate.key_usage().ok()??.value)
}
