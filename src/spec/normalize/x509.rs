//! Normalizes the spec of an X.509 certificate.

use std::collections::BTreeSet;

use serde_json::Value;

use super::common::{BuiltInDefaults, CommonFields, DesiredCertificate, NormalizeInput, UnboundedValidity};
use crate::spec::schema::X509CertificateSpec;
use crate::spec::x509::{
    CsrNames, DEFAULT_KEY_ALGORITHM, DEFAULT_LIFETIME, ExtendedKeyUsage, Extension, KeyParser, KeyUsage, Profile,
    PublicKey, Subject, Verification,
};
use crate::spec::{FieldErrors, FieldReader};

const MAX_SANS: usize = 1000;
const BUILT_IN_DEFAULTS: BuiltInDefaults =
    BuiltInDefaults { issuer: "default", algorithm: DEFAULT_KEY_ALGORITHM, lifetime: DEFAULT_LIFETIME };
/// The only fields that an import accepts.
const IMPORT_FIELDS: [&str; 4] = ["renew_before", "policy", "import", "certificate"];

pub fn normalize_x509(
    input: NormalizeInput,
    key_parser: &impl KeyParser,
    errors: &FieldErrors,
) -> Option<DesiredCertificate<Profile, PublicKey>> {
    let spec = FieldReader::open(input.spec, "spec", X509CertificateSpec::FIELDS, errors);
    let common = CommonFields::parse(&spec, UnboundedValidity::Rejected);
    if spec.read_bool("import") == Some(true) {
        for field in X509CertificateSpec::FIELDS.iter().filter(|field| !IMPORT_FIELDS.contains(field)) {
            spec.reject_conflicts("import", &[field]);
        }
        let certificate_pem = spec.read_str("certificate").map(Into::into);
        return Some(DesiredCertificate::Import { settings: common.to_settings(), certificate_pem });
    }
    if spec.has("certificate") {
        spec.add_error("certificate", "is for a certificate that was issued elsewhere: add `\"import\": true`");
    }
    spec.reject_conflicts("csr", &["public_key"]);
    ["csr", "public_key"].iter().for_each(|field| common.reject_key_conflict(&spec, field, DEFAULT_KEY_ALGORITHM));

    let has_errors_under = |prefixes: &[&str]| prefixes.iter().any(|prefix| errors.has_errors_under(prefix));
    // The prefix `spec.s` matches `sans`, `subject` and `subject_dn`.
    let has_name_errors = || errors.has_errors_under("spec.s");
    let select_verification = |field| {
        let is_unchanged = input.stored.and_then(|stored| stored.get(field)) == spec.get(field);
        if is_unchanged { Verification::AlreadyDone } else { Verification::Required }
    };
    let mut profile = parse_profile(&spec);
    let mut public_key =
        spec.parse_with("public_key", |pem| key_parser.parse_public_key(pem, select_verification("public_key")));
    if let Some(csr) = spec.parse_with("csr", |pem| key_parser.parse_csr(pem, select_verification("csr"))) {
        public_key = Some(csr.key);
        if !has_name(&profile) && !has_name_errors() {
            CsrNames { subject: profile.subject, sans: profile.sans } =
                spec.check("csr", csr.names).unwrap_or_default();
        }
    }

    let defaults =
        FieldReader::open(input.defaults, "policy.defaults", X509CertificateSpec::DEFAULTABLE_FIELDS, errors);
    let common = common.with_defaults(CommonFields::parse(&defaults, UnboundedValidity::Rejected));
    let algorithm = common.algorithm.unwrap_or(DEFAULT_KEY_ALGORITHM);
    let key_type = public_key.as_ref().map_or(algorithm.key_type(), PublicKey::key_type);
    let mut profile = merge_defaults(profile, parse_profile(&defaults), &spec)?;
    if !has_name(&profile) && !has_name_errors() && !errors.has_errors_under("spec.csr") {
        spec.add_error("sans", "the certificate has no name: set `sans`, `subject` or `subject_dn`");
    }
    if profile.sans.len() > MAX_SANS {
        spec.add_limit_error("csr", profile.sans.len(), MAX_SANS);
    }
    set_if_empty(&mut profile.sans, || profile.subject.host_names().collect());
    set_if_empty(&mut profile.usages, ExtendedKeyUsage::defaults);
    set_if_empty(&mut profile.key_usages, || KeyUsage::defaults(key_type));
    if !has_errors_under(&["spec.csr", "spec.public_key", "spec.key."]) {
        spec.check("key_usages", KeyUsage::check_compatibility(&profile.key_usages, key_type));
    }
    let normalized = common.into_normalized(&spec, &BUILT_IN_DEFAULTS, public_key.as_ref().map(PublicKey::id), profile);
    Some(DesiredCertificate::Issue { normalized, public_key })
}

/// Validates a policy's X.509 `defaults`, and returns the profile that they set.
pub fn parse_x509_defaults(defaults: &Value, path: &str, errors: &FieldErrors) -> Profile {
    let fields = FieldReader::open(defaults, path, X509CertificateSpec::DEFAULTABLE_FIELDS, errors);
    CommonFields::parse(&fields, UnboundedValidity::Rejected);
    parse_profile(&fields)
}

fn parse_profile(fields: &FieldReader) -> Profile {
    Profile {
        subject: Subject::from_fields(fields),
        sans: fields.parse_set("sans", MAX_SANS),
        usages: fields.parse_set("usages", 64),
        key_usages: fields.parse_set("key_usages", 64),
        extensions: Extension::parse_all(fields),
    }
}

fn has_name(profile: &Profile) -> bool {
    !profile.subject.is_empty() || !profile.sans.is_empty()
}

fn merge_defaults(mut profile: Profile, defaults: Profile, spec: &FieldReader) -> Option<Profile> {
    // Default SANs must not replace the host name that the caller put in the CN.
    if profile.subject.host_names().next().is_none() {
        set_if_empty(&mut profile.sans, || defaults.sans);
    }
    set_if_empty(&mut profile.usages, || defaults.usages);
    set_if_empty(&mut profile.key_usages, || defaults.key_usages);
    for default in defaults.extensions {
        if !profile.extensions.iter().any(|extension| extension.oid == default.oid) {
            profile.extensions.insert(default);
        }
    }
    Some(Profile { subject: spec.check("subject", profile.subject.with_defaults(defaults.subject))?, ..profile })
}

fn set_if_empty<T>(set: &mut BTreeSet<T>, default: impl FnOnce() -> BTreeSet<T>) {
    if set.is_empty() {
        *set = default();
    }
}
