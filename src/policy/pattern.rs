//! Glob patterns with `*`, `**` and `${claim}` placeholders.
//!
//! A pattern is parsed before any claim is known, so a claim value is always matched as a literal.

use std::{borrow::Cow, fmt, str::FromStr};

use super::claims::{Claims, validate_claim_name};
use super::error::PatternError;
use crate::spec::{Name, serde_as_text, validate_text};

const MAX_PATTERN_LENGTH: usize = 4200;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern(Vec<Token>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Token {
    Literal(String),
    Claim(String),
    Star,
    DoubleStar,
}

/// The claim that [`Pattern::expand`] could not substitute.
pub struct UnresolvedClaim<'a> {
    pub name: &'a str,
}

/// The separators and case sensitivity of one kind of input. `**` matches any text in every mode.
#[derive(Clone, Copy)]
pub struct MatchMode {
    /// The bytes that `*` does not match.
    separators: &'static [u8],
    ignore_case: bool,
}

impl MatchMode {
    pub const TEXT: Self = Self { separators: b"", ignore_case: false };
    pub const DOTTED: Self = Self { separators: b".", ignore_case: false };
    pub const HOST: Self = Self { separators: b".", ignore_case: true };
    pub const AUTHORITY: Self = Self { separators: b".:", ignore_case: false };
    pub const PATH: Self = Self { separators: b"/", ignore_case: false };
    pub const URN: Self = Self { separators: b"/:", ignore_case: false };

    fn literal_matches(self, literal: &[u8], input: &[u8]) -> bool {
        if self.ignore_case { literal.eq_ignore_ascii_case(input) } else { literal == input }
    }

    fn wildcard_matches(self, wildcard: &Token, byte: &u8) -> bool {
        *wildcard == Token::DoubleStar || !self.separators.contains(byte)
    }
}

impl Pattern {
    /// Parses a pattern over resource names.
    pub fn parse_resource_name(text: &str) -> Result<Self, PatternError> {
        let pattern: Self = text.parse()?;
        pattern.expand_with("a").replace('*', "a").parse::<Name>()?;
        Ok(pattern)
    }

    pub fn matches(&self, input: &str, mode: MatchMode, claims: &Claims) -> bool {
        self.try_match(input.as_bytes(), mode, claims).unwrap_or(false)
    }

    /// Replaces each placeholder with the result of `resolve_claim`, and leaves wildcards unchanged.
    pub fn expand<'a>(
        &self,
        resolve_claim: impl Fn(&str) -> Option<Cow<'a, str>>,
    ) -> Result<String, UnresolvedClaim<'_>> {
        self.0.iter().try_fold(String::new(), |text, token| match token {
            Token::Literal(literal) => Ok(text + literal),
            Token::Claim(name) => Ok(text + &resolve_claim(name).ok_or(UnresolvedClaim { name })?),
            Token::Star => Ok(text + "*"),
            Token::DoubleStar => Ok(text + "**"),
        })
    }

    /// Replaces every placeholder with `sample_value`, so that the syntax can be validated before claims are known.
    pub fn expand_with(&self, sample_value: &str) -> String {
        self.expand(|_| Some(sample_value.into())).unwrap_or_default()
    }

    /// Expands the pattern with sample values of several formats, and returns the first expansion that `parse`
    /// accepts. If it accepts none, returns the error for the simplest sample value.
    pub fn parse_sample<T, E>(&self, parse: impl Fn(&str) -> Result<T, E>) -> Result<T, E> {
        const FALLBACK_VALUES: [&str; 4] = ["1", "192.0.2.1", "aa@aa", "urn:aa"];
        parse(&self.expand_with("aa"))
            .or_else(|error| FALLBACK_VALUES.iter().find_map(|value| parse(&self.expand_with(value)).ok()).ok_or(error))
    }

    pub fn has_claims(&self) -> bool {
        self.0.iter().any(|token| matches!(token, Token::Claim(_)))
    }

    pub fn has_wildcards(&self) -> bool {
        self.0.iter().any(Token::is_wildcard)
    }

    /// Returns true if the pattern has no wildcard and no placeholder.
    pub fn is_literal(&self) -> bool {
        !self.has_wildcards() && !self.has_claims()
    }

    /// Returns the literal text that every match starts with.
    pub fn literal_prefix(&self) -> &str {
        if let Some(Token::Literal(literal)) = self.0.first() { literal } else { "" }
    }

    pub fn ends_with(&self, suffix: char) -> bool {
        matches!(self.0.last(), Some(Token::Literal(literal)) if literal.ends_with(suffix))
    }

    /// Splits at the first `separator` that is not inside a claim name, like [`str::split_once`].
    pub fn split_once(&self, separator: &str) -> Option<(Self, Self)> {
        self.0.iter().enumerate().find_map(|(index, token)| {
            let Token::Literal(literal) = token else { return None };
            let (before, after) = literal.split_once(separator)?;
            let mut left = Self(self.0.get(..index)?.to_vec());
            let mut right = Self::default();
            left.push_literal(before);
            right.push_literal(after);
            right.0.extend_from_slice(self.0.get(index + 1..)?);
            Some((left, right))
        })
    }

    pub fn map_literals(mut self, transform: impl Fn(&str) -> String) -> Self {
        for token in &mut self.0 {
            if let Token::Literal(literal) = token {
                *literal = transform(literal);
            }
        }
        self
    }

    fn push_literal(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Token::Literal(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push(Token::Literal(text.into())),
        }
    }

    /// Strips the literal prefix and suffix first, which reduces most patterns to at most one wildcard.
    /// Returns `None` early on a literal mismatch or an unusable claim.
    fn try_match(&self, mut input: &[u8], mode: MatchMode, claims: &Claims) -> Option<bool> {
        let mut tokens = self.0.as_slice();
        while let Some((first, rest)) = tokens.split_first().filter(|(first, _)| !first.is_wildcard()) {
            let literal = first.resolve_literal(claims)?;
            let (prefix, remainder) = input.split_at_checked(literal.len())?;
            (tokens, input) = (rest, mode.literal_matches(literal, prefix).then_some(remainder)?);
        }
        while let Some((last, rest)) = tokens.split_last().filter(|(last, _)| !last.is_wildcard()) {
            let literal = last.resolve_literal(claims)?;
            let (remainder, suffix) = input.split_at(input.len().checked_sub(literal.len())?);
            (tokens, input) = (rest, mode.literal_matches(literal, suffix).then_some(remainder)?);
        }
        match tokens {
            [] => Some(input.is_empty()),
            [wildcard] => Some(input.iter().all(|byte| mode.wildcard_matches(wildcard, byte))),
            _ => match_tokens(tokens, input, mode, claims),
        }
    }
}

/// Tracks every offset in `input` that the tokens so far can reach, so that no input causes backtracking.
fn match_tokens(tokens: &[Token], input: &[u8], mode: MatchMode, claims: &Claims) -> Option<bool> {
    let mut reachable: Vec<bool> = (0..=input.len()).map(|offset| offset == 0).collect();
    for token in tokens {
        if token.is_wildcard() {
            let mut in_wildcard = false;
            for (offset, is_reachable) in reachable.iter_mut().enumerate() {
                *is_reachable |= in_wildcard;
                in_wildcard = *is_reachable && input.get(offset).is_some_and(|byte| mode.wildcard_matches(token, byte));
            }
        } else {
            let literal = token.resolve_literal(claims)?;
            let literal_ends_at = |end: usize| {
                let start = end.checked_sub(literal.len())?;
                Some(*reachable.get(start)? && mode.literal_matches(literal, input.get(start..end)?))
            };
            reachable = (0..=input.len()).map(|end| literal_ends_at(end).unwrap_or(false)).collect();
        }
    }
    reachable.last().copied()
}

impl Token {
    fn is_wildcard(&self) -> bool {
        matches!(self, Self::Star | Self::DoubleStar)
    }

    /// A claim that contains `*` matches nothing, because relying parties would interpret it as a wildcard.
    fn resolve_literal<'a>(&'a self, claims: &'a Claims) -> Option<&'a [u8]> {
        match self {
            Self::Literal(literal) => Some(literal.as_bytes()),
            Self::Claim(name) => claims.get_scalar(name).filter(|value| !value.contains('*')).map(str::as_bytes),
            Self::Star | Self::DoubleStar => None,
        }
    }
}

/// Escapes `${` so that `text` is not parsed as containing a placeholder.
pub fn escape_placeholders(text: &str) -> String {
    text.replace("${", "$${")
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let mut pattern = Self::default();
        let mut rest = validate_text(text, MAX_PATTERN_LENGTH)?;
        while let Some(first) = rest.chars().next() {
            rest = if let Some(after) = rest.strip_prefix("$${") {
                pattern.push_literal("${");
                after
            } else if let Some(after) = rest.strip_prefix("${") {
                let (name, after) = after.split_once('}').ok_or(PatternError::UnterminatedPlaceholder)?;
                pattern.0.push(Token::Claim(validate_claim_name(name.trim())?.into()));
                after
            } else if let Some(after) = rest.strip_prefix("**") {
                pattern.0.push(Token::DoubleStar);
                after
            } else if let Some(after) = rest.strip_prefix('*') {
                pattern.0.push(Token::Star);
                after
            } else {
                let (character, after) = rest.split_at(first.len_utf8());
                pattern.push_literal(character);
                after
            };
        }
        Ok(pattern)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|token| match token {
            Token::Literal(literal) => f.write_str(&escape_placeholders(literal)),
            Token::Claim(name) => write!(f, "${{{name}}}"),
            Token::Star => f.write_str("*"),
            Token::DoubleStar => f.write_str("**"),
        })
    }
}

serde_as_text!(Pattern);

#[cfg(test)]
mod tests {
    use super::*;

    fn match_by_backtracking(pattern: &[u8], input: &[u8]) -> bool {
        let match_after_skip =
            |rest, max_skip| (0..=max_skip).any(|count| match_by_backtracking(rest, &input[count..]));
        match pattern {
            [] => input.is_empty(),
            [b'*', b'*', rest @ ..] => match_after_skip(rest, input.len()),
            [b'*', rest @ ..] => match_after_skip(rest, input.iter().take_while(|byte| **byte != b'.').count()),
            [byte, rest @ ..] => input.first() == Some(byte) && match_by_backtracking(rest, &input[1..]),
        }
    }

    #[test]
    fn matching_agrees_with_backtracking_and_display_round_trips() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut generate_text =
            |parts: &[&str]| (0..rng.usize(..7)).map(|_| parts[rng.usize(..parts.len())]).collect::<String>();
        let claims: Claims = serde_json::from_str(r#"{"c": "a.b"}"#).unwrap();
        for _ in 0..20_000 {
            let source = generate_text(&["a", "b", ".", "*", "**", "${c}"]);
            let input = generate_text(&["a", "b", ".", "a.b"]);
            let expected = match_by_backtracking(source.replace("${c}", "a.b").as_bytes(), input.as_bytes());
            let pattern: Pattern = source.parse().unwrap();
            assert_eq!(pattern.matches(&input, MatchMode::DOTTED, &claims), expected, "{source} on {input}");
            if let Ok(with_escapes) = generate_text(&["$", "{", "}", "${c}", "$${", "*"]).parse::<Pattern>() {
                assert_eq!(with_escapes.to_string().parse(), Ok(with_escapes));
            }
        }
    }
}
