//! Normalizes the spec of an SSH certificate.

use serde_json::Value;

use super::common::{BuiltInDefaults, CommonFields, DesiredCertificate, NormalizeInput, UnboundedValidity};
use crate::spec::schema::SshCertificateSpec;
use crate::spec::ssh::{CertType, DEFAULT_KEY_ALGORITHM, Options, Profile, PublicKey, SshOption, normalize_principal};
use crate::spec::{FieldErrors, FieldReader, validate_text};

/// The limit that OpenSSH enforces.
const MAX_PRINCIPALS: usize = 256;

/// Never returns an import, which only X.509 supports.
pub fn normalize_ssh(input: NormalizeInput, errors: &FieldErrors) -> Option<DesiredCertificate<Profile, PublicKey>> {
    let spec = FieldReader::open(input.spec, "spec", SshCertificateSpec::FIELDS, errors);
    let defaults = FieldReader::open(input.defaults, "policy.defaults", SshCertificateSpec::DEFAULTABLE_FIELDS, errors);
    let select_source = |key| if spec.has(key) || !defaults.has(key) { &spec } else { &defaults };

    let common = CommonFields::parse(&spec, UnboundedValidity::Allowed);
    common.reject_key_conflict(&spec, "public_key", DEFAULT_KEY_ALGORITHM);
    let public_key: Option<PublicKey> = spec.parse("public_key");
    select_source("type").require("type", "user or host");
    let parsed_type = select_source("type").parse("type");
    let cert_type = parsed_type.unwrap_or(CertType::User);

    let any_principal = spec.read_bool("any_principal").unwrap_or(false);
    if any_principal && spec.has("principals") {
        spec.add_error("any_principal", "cannot be combined with `principals`: remove one of them");
    } else if !any_principal {
        select_source("principals")
            .require("principals", "list the user or host names, or set `\"any_principal\": true` for an empty list");
    }
    let principals = if any_principal { Vec::new() } else { parse_principals(select_source("principals"), cert_type) };

    let default_options = Options::with_defaults(&parse_options(&defaults), cert_type);
    let mut options = defaults.check("options", default_options).unwrap_or_default();
    spec.check("options", options.apply(&parse_options(&spec), cert_type));
    let key_id = parse_key_id(select_source("key_id")).unwrap_or(input.name.as_str()).into();
    let profile = Profile { cert_type, principals: principals.into_iter().collect(), key_id, options };
    let built_in = BuiltInDefaults {
        issuer: cert_type.as_str(),
        algorithm: DEFAULT_KEY_ALGORITHM,
        lifetime: cert_type.default_lifetime(),
    };
    let common = common.with_defaults(CommonFields::parse(&defaults, UnboundedValidity::Allowed));
    // Without a valid `type`, there is no default lifetime to check `renew_before` against.
    parsed_type?;
    let normalized = common.into_normalized(&spec, &built_in, public_key.as_ref().map(PublicKey::id), profile);
    Some(DesiredCertificate::Issue { normalized, public_key })
}

/// Validates a policy's SSH `defaults`, and returns the options that they set.
pub fn parse_ssh_defaults(defaults: &Value, path: &str, errors: &FieldErrors) -> Vec<SshOption> {
    let fields = FieldReader::open(defaults, path, SshCertificateSpec::DEFAULTABLE_FIELDS, errors);
    let cert_type = fields.parse("type").unwrap_or(CertType::User);
    CommonFields::parse(&fields, UnboundedValidity::Allowed);
    parse_principals(&fields, cert_type);
    parse_key_id(&fields);
    let options = parse_options(&fields);
    fields.check("options", Options::for_cert_type(cert_type).apply(&options, cert_type));
    options
}

fn parse_principals(fields: &FieldReader, cert_type: CertType) -> Vec<String> {
    fields.parse_list("principals", MAX_PRINCIPALS, |text| normalize_principal(text, cert_type))
}

fn parse_options(fields: &FieldReader) -> Vec<SshOption> {
    fields.parse_list("options", 64, str::parse)
}

fn parse_key_id<'a>(fields: &FieldReader<'a>) -> Option<&'a str> {
    fields.parse_with("key_id", |text| validate_text(text.trim(), 256)).filter(|key_id| !key_id.is_empty())
}
