//! Patterns over URIs. The authority and the path are matched separately, so that neither can spoof the other.

use std::fmt;

use super::claims::Claims;
use super::error::PatternError;
use super::pattern::{MatchMode, Pattern};
use crate::spec::x509::Uri;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UriPattern {
    pattern: Pattern,
    /// `None` if `pattern` has no literal `://`, as in a URN or a single placeholder.
    components: Option<UriComponents<Pattern>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct UriComponents<T> {
    scheme: T,
    authority: T,
    path: Option<T>,
}

impl UriPattern {
    pub fn new(pattern: Pattern) -> Result<Self, PatternError> {
        let replace_wildcards = |text: &str| if text == "**" { "urn:a".into() } else { text.replace('*', "1") };
        let sample: Uri = pattern.parse_sample(|text| replace_wildcards(text).parse())?;
        if !pattern.is_literal() && !is_unambiguous(sample.as_str()) {
            return Err(PatternError::AmbiguousUri);
        }
        Ok(Self { components: UriComponents::split(pattern.clone(), Pattern::split_once), pattern })
    }

    pub fn matches(&self, uri: &str, claims: &Claims) -> bool {
        if !self.pattern.is_literal() && !is_unambiguous(uri) {
            return false;
        }
        let Some(allowed) = &self.components else { return self.pattern.matches(uri, MatchMode::URN, claims) };
        let Some(requested) = UriComponents::parse(uri) else { return false };
        allowed.scheme.matches(requested.scheme, MatchMode::AUTHORITY, claims)
            && allowed.authority.matches(requested.authority, MatchMode::AUTHORITY, claims)
            && self.pattern.ends_with('/') == uri.ends_with('/')
            && match (&allowed.path, requested.path) {
                (Some(pattern), Some(path)) => pattern.matches(path, MatchMode::PATH, claims),
                (pattern, path) => pattern.is_none() && path.is_none(),
            }
    }
}

impl<T> UriComponents<T> {
    fn split(uri: T, split_once: impl Fn(&T, &str) -> Option<(T, T)>) -> Option<Self> {
        let (scheme, rest) = split_once(&uri, "://")?;
        Some(match split_once(&rest, "/") {
            Some((authority, path)) => Self { scheme, authority, path: Some(path) },
            None => Self { scheme, authority: rest, path: None },
        })
    }
}

impl<'a> UriComponents<&'a str> {
    fn parse(uri: &'a str) -> Option<Self> {
        Self::split(uri, |text, separator| text.split_once(separator))
    }
}

/// Returns true if percent-decoding and path normalization cannot change the meaning of `uri` (RFC 3986 section 6.2).
fn is_unambiguous(uri: &str) -> bool {
    let (authority, path) = UriComponents::parse(uri)
        .map_or(("", uri), |components| (components.authority, components.path.unwrap_or_default()));
    // Some servers strip `;` and the parameters after it from a segment.
    let is_dot_segment = |segment: &str| matches!(segment.split(';').next(), Some("." | ".."));
    !uri.contains(['%', '?', '#'])
        && !authority.contains('@')
        && !path.split_terminator('/').any(|segment| segment.is_empty() || is_dot_segment(segment))
}

impl fmt::Display for UriPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pattern.fmt(f)
    }
}
