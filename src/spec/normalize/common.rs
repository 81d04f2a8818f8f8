//! The fields that X.509 and SSH specs share. A value comes from the spec, the policy's defaults or the built-in
//! defaults, in that order of precedence.

use serde_json::Value;

use crate::spec::validity::{End, Start};
use crate::spec::{
    Content, Duration, FieldReader, IssuanceSpec, KeyAlgorithm, KeyId, KeySource, Name, NormalizedSpec, RenewBefore,
    Settings, ValiditySpec, keywords_match, schema,
};

#[derive(Clone, Copy)]
pub struct NormalizeInput<'a> {
    pub name: &'a Name,
    pub spec: &'a Value,
    /// The `defaults` of the policy that `spec` names, with the caller's claims substituted; otherwise null.
    pub defaults: &'a Value,
    /// The raw spec that was last accepted under `name`.
    pub stored: Option<&'a Value>,
}

/// The result of normalizing a spec with profile type `P` and public key type `K`.
pub enum DesiredCertificate<P, K> {
    Issue {
        normalized: NormalizedSpec<P>,
        /// `None` if the server generates the key.
        public_key: Option<K>,
    },
    Import {
        settings: Settings,
        /// `None` if the certificate is in `secrets.pkcs12` or is already stored.
        certificate_pem: Option<String>,
    },
}

/// The shared fields of one spec, or of one policy's defaults. `None` means that the field is not set.
pub(super) struct CommonFields {
    issuer: Option<Name>,
    pub algorithm: Option<KeyAlgorithm>,
    reuse_key: Option<bool>,
    start: Option<Start>,
    end: Option<End>,
    renew_before: Option<RenewBefore>,
    auto_renew: Option<bool>,
    policy: Option<Name>,
}

/// The defaults of one kind of certificate. They never change within `/v1`.
pub(super) struct BuiltInDefaults {
    pub issuer: &'static str,
    pub algorithm: KeyAlgorithm,
    pub lifetime: Duration,
}

/// Whether `not_before` may be `always` and `not_after` may be `forever`, which only SSH can express.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum UnboundedValidity {
    Allowed,
    Rejected,
}

impl CommonFields {
    pub fn parse(spec: &FieldReader, unbounded: UnboundedValidity) -> Self {
        ["issuer", "public_key", "csr"].iter().for_each(|key| spec.reject_blank(key));
        spec.reject_conflicts("not_after", &["lifetime"]);
        let key = spec.read_object("key", schema::KeySpec::FIELDS);
        let is_unbounded = |text, keyword| unbounded == UnboundedValidity::Allowed && keywords_match(text, keyword);
        let start = spec.parse_with("not_before", |text| {
            if is_unbounded(text, "always") { Ok(Start::Always) } else { text.parse().map(Start::At) }
        });
        let end = spec.parse_with("not_after", |text| {
            if is_unbounded(text, "forever") { Ok(End::Forever) } else { text.parse().map(End::At) }
        });
        match (start, end) {
            (Some(Start::At(start)), Some(End::At(end))) if end <= start => {
                spec.add_error("not_after", "must be later than `not_before`");
            }
            (Some(Start::At(_)), _) => spec.require("not_after", "a fixed `not_before` needs a fixed expiry"),
            _ => {}
        }
        Self {
            issuer: spec.parse("issuer"),
            algorithm: key.parse("algorithm"),
            reuse_key: key.read_bool("reuse"),
            start,
            end: end.or(spec.parse_with("lifetime", Duration::parse_positive).map(End::After)),
            renew_before: spec.parse("renew_before"),
            auto_renew: spec.read_bool("auto_renew"),
            policy: spec.parse("policy"),
        }
    }

    /// Rejects `key` if `field` provides the caller's key. A `key` that only repeats the default values is accepted.
    pub fn reject_key_conflict(&self, spec: &FieldReader, field: &str, default_algorithm: KeyAlgorithm) {
        let changes_algorithm = self.algorithm.is_some_and(|algorithm| algorithm != default_algorithm);
        if spec.has(field) && (changes_algorithm || self.reuse_key == Some(true)) {
            spec.add_error("key", format_args!("is for a server-generated key, and cannot be combined with `{field}`"));
        }
    }

    pub fn with_defaults(self, defaults: Self) -> Self {
        Self {
            issuer: self.issuer.or(defaults.issuer),
            algorithm: self.algorithm.or(defaults.algorithm),
            reuse_key: self.reuse_key.or(defaults.reuse_key),
            end: self.end.or(defaults.end),
            renew_before: self.renew_before.or(defaults.renew_before),
            auto_renew: self.auto_renew.or(defaults.auto_renew),
            ..self
        }
    }

    pub fn into_normalized<P>(
        self,
        spec: &FieldReader,
        built_in: &BuiltInDefaults,
        caller_key: Option<KeyId>,
        profile: P,
    ) -> NormalizedSpec<P> {
        let end = self.end.unwrap_or(End::After(built_in.lifetime));
        let validity = ValiditySpec { start: self.start.unwrap_or_default(), end };
        let mut settings = self.to_settings();
        settings.reuse_key &= caller_key.is_none();
        // Convert to a duration, so that the default, `30d` and an equivalent percentage all compare equal.
        if let Some(lifetime) = validity.fixed_lifetime() {
            let renew_before = settings.renew_before.to_duration(lifetime);
            check_renew_before(spec, renew_before, lifetime);
            settings.renew_before = RenewBefore::Duration(renew_before);
        }
        let issuance = IssuanceSpec {
            issuer: self.issuer.unwrap_or_else(|| Name::from_static(built_in.issuer)),
            key: caller_key.map_or(KeySource::Server(self.algorithm.unwrap_or(built_in.algorithm)), KeySource::Caller),
            validity,
            profile,
        };
        NormalizedSpec { content: Content::Signed(issuance), settings }
    }

    pub fn to_settings(&self) -> Settings {
        Settings {
            renew_before: self.renew_before.unwrap_or(RenewBefore::ONE_THIRD),
            auto_renew: self.auto_renew.unwrap_or(false),
            reuse_key: self.reuse_key.unwrap_or(false),
            policy: self.policy.clone(),
            attachments: None,
        }
    }
}

fn check_renew_before(spec: &FieldReader, renew_before: Duration, lifetime: Duration) {
    let limit = RenewBefore::MAX.to_duration(lifetime);
    if renew_before > limit && !spec.errors().has_errors_under(&spec.field_path("lifetime")) {
        let problem = format!("is more than 90% of the lifetime of {lifetime}, which would cause a renewal loop");
        spec.add_error("renew_before", format_args!("{problem}: set it to {limit} or less"));
    } else if renew_before > Duration::MAX {
        spec.add_error("renew_before", "is equivalent to more than 7000 years");
    }
}
