//! A rule that allows an SSH option: by name only, or with a value that may contain claims.

use std::{borrow::Cow, fmt, str::FromStr};

use super::claims::Claims;
use super::error::PatternError;
use super::pattern::{Pattern, escape_placeholders};
use crate::spec::serde_as_text;
use crate::spec::ssh::{OptionEffect, SshOption};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OptionRule {
    /// The option with an empty value.
    option: OptionEffect,
    /// Compared for equality, because a wildcard in a command would allow any appended command. `None` allows any
    /// value.
    value: Option<Pattern>,
}

/// The two option lists of an SSH certificate.
#[derive(Clone, Copy, PartialEq)]
pub enum OptionKind {
    Critical,
    Extension,
}

/// One critical option or extension of a certificate.
#[derive(Clone, Copy)]
pub struct OptionEntry<'a> {
    pub kind: OptionKind,
    pub name: &'a str,
    pub value: &'a str,
}

impl OptionRule {
    pub fn has_value(&self) -> bool {
        self.value.is_some()
    }

    pub fn allows(&self, entry: OptionEntry, claims: &Claims) -> bool {
        if !matches!(&self.option, OptionEffect::Set { critical, name, value: Some(_) }
            if *critical == (entry.kind == OptionKind::Critical) && name == entry.name)
        {
            return false;
        }
        let Some(pattern) = &self.value else { return true };
        let expanded = pattern.expand(|claim| {
            claims.get_scalar(claim).filter(|value| is_safe_in_option(entry.name, value)).map(Cow::from)
        });
        let option = expanded.ok().and_then(|value| format!("{}={value}", self.option).parse::<SshOption>().ok());
        let effect = option.map(|option| option.effect);
        matches!(effect, Some(OptionEffect::Set { value: Some(allowed), .. }) if allowed == entry.value)
    }
}

/// Returns true if `claim_value` has no special meaning inside the value of the option `option_name`.
pub fn is_safe_in_option(option_name: &str, claim_value: &str) -> bool {
    match option_name {
        // sshd passes the command to the user's shell, whose quoting rules are unknown here.
        "force-command" => {
            claim_value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._@:/+-".contains(&byte))
                && !claim_value.starts_with('-')
                && !claim_value.split('/').any(|segment| segment == "..")
        }
        "source-address" => !claim_value.contains([',', '/']),
        _ => true,
    }
}

impl FromStr for OptionRule {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let (name, value) = text.split_once('=').map_or((text, "*"), |(name, value)| (name, value.trim()));
        if name.contains("${") {
            return Err(PatternError::ClaimInOptionName);
        }
        let parse_with_value = |value: &str| format!("{name}={value}").parse::<SshOption>().map(|option| option.effect);
        let pattern: Pattern = value.parse()?;
        let mut option = match value {
            "*" => parse_with_value("").or_else(|error| parse_with_value("192.0.2.1").map_err(|_| error))?,
            _ => pattern.parse_sample(parse_with_value)?,
        };
        let normalized_value = match &mut option {
            OptionEffect::Set { value: Some(value), .. } => std::mem::take(value),
            _ => String::new(),
        };
        let value = match value {
            "*" | "" => None,
            _ if pattern.has_claims() => Some(pattern),
            _ => Some(escape_placeholders(&normalized_value).parse()?),
        };
        Ok(Self { option, value })
    }
}

impl fmt::Display for OptionRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{}={value}", self.option),
            None => self.option.fmt(f),
        }
    }
}

serde_as_text!(OptionRule);

impl fmt::Display for OptionEntry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let critical = self.kind == OptionKind::Critical;
        OptionEffect::Set { critical, name: self.name.into(), value: Some(self.value.into()) }.fmt(f)
    }
}
