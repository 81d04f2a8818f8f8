//! `ssh-keygen -O` options, reduced to their effect on the certificate.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::cert_type::CertType;
use crate::spec::{NetworkError, TextError, UnknownKeyError, parse_network, validate_text};

/// The critical options and extensions of a certificate. A flag has an empty value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    pub critical_options: BTreeMap<String, String>,
    pub extensions: BTreeMap<String, String>,
}

/// One entry of a spec's `options`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SshOption {
    pub effect: OptionEffect,
    /// It was written as `extension:…`, the only form that host certificates accept.
    applies_to_hosts: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptionEffect {
    /// Removes the default permissions.
    Clear,
    /// Sets a critical option or an extension, or removes it if `value` is `None`.
    Set { critical: bool, name: String, value: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error(transparent)]
    Unknown(#[from] UnknownKeyError),
    #[error("an option name must be 1 to 128 ASCII characters with no spaces")]
    InvalidName,
    #[error("OpenSSH would not honor `{name}` with that prefix: remove the prefix")]
    WrongSection { name: String },
    #[error("`{name}` requires a value")]
    MissingValue { name: String },
    #[error("`{name}` does not accept a value")]
    UnexpectedValue { name: String },
    #[error(transparent)]
    InvalidValue(#[from] TextError),
    #[error(transparent)]
    InvalidSourceAddress(#[from] NetworkError),
    #[error("a host certificate accepts only `extension:name=value`")]
    NotForHosts,
    #[error("two options set conflicting values for `{name}`: remove one of them")]
    Conflict { name: String },
}

/// The extensions that ssh-keygen puts in a user certificate by default.
const PERMISSIONS: [&str; 5] =
    ["permit-X11-forwarding", "permit-agent-forwarding", "permit-port-forwarding", "permit-pty", "permit-user-rc"];
const CRITICAL_OPTIONS: [&str; 3] = ["force-command", "source-address", "verify-required"];
const NO_TOUCH_REQUIRED: &str = "no-touch-required";

impl Options {
    /// The options of a certificate whose spec and policy set none.
    pub fn for_cert_type(cert_type: CertType) -> Self {
        let permissions = PERMISSIONS.iter().filter(|_| cert_type == CertType::User);
        Self { extensions: permissions.map(|&name| (name.into(), String::new())).collect(), ..Self::default() }
    }

    /// Applies a policy's `defaults`. One policy can cover both types, so host certificates skip user-only options.
    pub fn with_defaults(defaults: &[SshOption], cert_type: CertType) -> Result<Self, OptionError> {
        let applicable = defaults.iter().filter(|option| cert_type == CertType::User || option.applies_to_hosts);
        let mut options = Self::for_cert_type(cert_type);
        options.apply(&applicable.cloned().collect::<Vec<_>>(), cert_type)?;
        Ok(options)
    }

    /// Returns the effects that produce `self` from the default options of a user certificate.
    pub fn to_effects(&self) -> Vec<OptionEffect> {
        let removed = PERMISSIONS.into_iter().filter(|name| !self.extensions.contains_key(*name));
        let added = self.extensions.iter().filter(|(name, _)| !PERMISSIONS.contains(&name.as_str()));
        (removed.map(|name| Section::Extension.remove(name)))
            .chain(added.map(|(name, value)| Section::Extension.set(name, value.clone())))
            .chain(self.critical_options.iter().map(|(name, value)| Section::Critical.set(name, value.clone())))
            .collect()
    }

    /// Applies `options` regardless of their order: `clear` is applied first, and conflicting options are an error.
    pub fn apply(&mut self, options: &[SshOption], cert_type: CertType) -> Result<(), OptionError> {
        if cert_type == CertType::Host && options.iter().any(|option| !option.applies_to_hosts) {
            return Err(OptionError::NotForHosts);
        }
        let mut seen = BTreeSet::new();
        for effect in options.iter().map(|option| &option.effect).collect::<BTreeSet<_>>() {
            let OptionEffect::Set { critical, name, value } = effect else {
                self.extensions.retain(|name, _| !PERMISSIONS.contains(&name.as_str()));
                continue;
            };
            if !seen.insert((critical, name)) {
                return Err(OptionError::Conflict { name: name.clone() });
            }
            let entries = if *critical { &mut self.critical_options } else { &mut self.extensions };
            match value {
                Some(value) => entries.insert(name.clone(), value.clone()),
                None => entries.remove(name),
            };
        }
        Ok(())
    }
}

impl FromStr for SshOption {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, OptionError> {
        let (name, value) = text.split_once('=').map_or((text, ""), |(name, value)| (name, value.trim()));
        let name = name.trim();
        let effect = match name.split_once(':') {
            Some((prefix, name)) if prefix.eq_ignore_ascii_case("critical") => {
                parse_entry(Section::Critical, name.trim(), value)?
            }
            Some((prefix, name)) if prefix.eq_ignore_ascii_case("extension") => {
                parse_entry(Section::Extension, name.trim(), value)?
            }
            _ => parse_keyword(&name.to_ascii_lowercase(), value)?,
        };
        let applies_to_hosts = name.contains(':') && matches!(effect, OptionEffect::Set { critical: false, .. });
        Ok(Self { effect, applies_to_hosts })
    }
}

/// The format of `ssh-keygen -O`.
impl fmt::Display for OptionEffect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Set { critical, name, value } = self else { return f.write_str("clear") };
        let is_known =
            name == NO_TOUCH_REQUIRED || PERMISSIONS.iter().chain(&CRITICAL_OPTIONS).any(|known| known == name);
        let prefix = match critical {
            _ if is_known => "",
            true => "critical:",
            false => "extension:",
        };
        match value.as_deref() {
            None if name == NO_TOUCH_REQUIRED => f.write_str("touch-required"),
            None => write!(f, "no-{}", name.trim_start_matches("permit-")),
            Some("") => write!(f, "{prefix}{name}"),
            Some(value) => write!(f, "{prefix}{name}={value}"),
        }
    }
}

/// The list in the certificate that an option belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Critical,
    Extension,
}

impl Section {
    fn set(self, name: &str, value: String) -> OptionEffect {
        OptionEffect::Set { critical: self == Self::Critical, name: name.into(), value: Some(value) }
    }

    fn remove(self, name: &str) -> OptionEffect {
        OptionEffect::Set { critical: self == Self::Critical, name: name.into(), value: None }
    }
}

/// Parses an option that has no `critical:` or `extension:` prefix.
fn parse_keyword(keyword: &str, value: &str) -> Result<OptionEffect, OptionError> {
    let find_permission = |keyword: &str| PERMISSIONS.into_iter().find(|name| name.eq_ignore_ascii_case(keyword));
    if let Some(name) = find_permission(keyword) {
        return parse_entry(Section::Extension, name, value);
    }
    let effect = match keyword {
        _ if CRITICAL_OPTIONS.contains(&keyword) => return parse_entry(Section::Critical, keyword, value),
        NO_TOUCH_REQUIRED => return parse_entry(Section::Extension, keyword, value),
        "clear" => OptionEffect::Clear,
        "touch-required" => Section::Extension.remove(NO_TOUCH_REQUIRED),
        "no-verify-required" => Section::Critical.remove("verify-required"),
        _ => {
            let denied = keyword.strip_prefix("no-").and_then(|rest| find_permission(&format!("permit-{rest}")));
            Section::Extension.remove(denied.ok_or_else(|| suggest_keyword(keyword))?)
        }
    };
    if value.is_empty() { Ok(effect) } else { Err(OptionError::UnexpectedValue { name: keyword.into() }) }
}

fn suggest_keyword(keyword: &str) -> UnknownKeyError {
    let denials = PERMISSIONS.map(|name| name.replace("permit-", "no-"));
    let mut known = vec!["clear", NO_TOUCH_REQUIRED, "critical:name=value", "extension:name=value"];
    known.extend(PERMISSIONS.into_iter().chain(CRITICAL_OPTIONS).chain(denials.iter().map(String::as_str)));
    UnknownKeyError::new(keyword, &known)
}

/// OpenSSH rejects the entire certificate if an option that it knows is malformed, so those are validated here.
fn parse_entry(section: Section, name: &str, value: &str) -> Result<OptionEffect, OptionError> {
    if !(1..=128).contains(&name.len()) || !name.bytes().all(|b| b.is_ascii_graphic()) {
        return Err(OptionError::InvalidName);
    }
    let is_permission = PERMISSIONS.contains(&name) || name == NO_TOUCH_REQUIRED;
    let is_wrong_section = match section {
        Section::Critical => is_permission,
        Section::Extension => CRITICAL_OPTIONS.contains(&name),
    };
    if is_wrong_section {
        return Err(OptionError::WrongSection { name: name.into() });
    }
    let value = match name {
        "force-command" | "source-address" if value.is_empty() => {
            return Err(OptionError::MissingValue { name: name.into() });
        }
        "source-address" => {
            let networks = value.split(',').map(|network| parse_network(network.trim()));
            let networks = networks.collect::<Result<BTreeSet<_>, _>>()?;
            networks.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
        }
        _ if (is_permission || name == "verify-required") && !value.is_empty() => {
            return Err(OptionError::UnexpectedValue { name: name.into() });
        }
        _ => value.to_owned(),
    };
    validate_text(&value, 4096)?;
    Ok(section.set(name, value))
}
