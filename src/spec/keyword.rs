//! Matching input against a fixed list of keywords or keys.

/// Returns true if `a` and `b` are equal when case, whitespace, `_` and `-` are ignored.
pub fn keywords_match(a: &str, b: &str) -> bool {
    fn significant_bytes(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(|b| !matches!(b, b'_' | b'-') && !b.is_ascii_whitespace()).map(|b| b.to_ascii_lowercase())
    }
    a == b || significant_bytes(a).eq(significant_bytes(b))
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be one of {}", expected.join(", "))]
pub struct KeywordError {
    pub expected: &'static [&'static str],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnknownKeyError {
    #[error("is unknown; did you mean `{suggestion}`?")]
    Misspelled { suggestion: String },
    #[error("is unknown; no keys are accepted here")]
    NoKeysAccepted,
}

impl UnknownKeyError {
    /// Suggests the entry of `known_keys` that is most similar to `key`.
    pub fn new(key: &str, known_keys: &[&str]) -> Self {
        let key = truncate_key(key).to_lowercase();
        let similarity = |known: &str| strsim::jaro_winkler(&key, known);
        let closest = known_keys.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
        closest.map_or(Self::NoKeysAccepted, |&closest| Self::Misspelled { suggestion: closest.into() })
    }
}

/// Bounds the size of an error that repeats `key`, and the cost of finding a suggestion for it.
pub(super) fn truncate_key(key: &str) -> &str {
    key.get(..key.floor_char_boundary(256)).unwrap_or_default()
}
