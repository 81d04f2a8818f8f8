//! The name of a resource.

use std::{borrow::Borrow, fmt, str::FromStr};

use super::macros::serde_as_text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

impl Name {
    /// For a name that is built into the server, such as `default`. It is not validated.
    pub(crate) fn from_static(name: &'static str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns true if every character of `text` is allowed in a name.
    pub fn has_valid_characters(text: &str) -> bool {
        text.bytes().all(|b| b.is_ascii_alphanumeric() || b"._@-".contains(&b))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("a name is 1 to 253 characters: letters, digits, `.`, `_`, `@` and `-`")]
    Malformed,
    #[error("`.` and `..` cannot be names")]
    DotSegment,
}

impl FromStr for Name {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        if !(1..=253).contains(&text.len()) || !Self::has_valid_characters(text) {
            return Err(NameError::Malformed);
        }
        // Clients resolve these as path segments (RFC 3986 section 5.2.4), so no URL would reach the resource.
        if text == "." || text == ".." {
            return Err(NameError::DotSegment);
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

serde_as_text!(Name);
