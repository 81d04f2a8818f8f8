//! The errors of parsing a policy and of checking a certificate spec against one.

use std::fmt;

use crate::spec::ssh::{OptionError, PrincipalError};
use crate::spec::x509::{AttributeError, DnsNameError, MailboxError, SanError, UriError};
use crate::spec::{FieldError, Name, NameError, NetworkError, TextError};

/// A certificate spec violates the rules of `policy`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct PolicyViolation {
    pub policy: Name,
    /// One entry for each violated rule; never empty.
    pub errors: Vec<FieldError>,
}

impl fmt::Display for PolicyViolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_LISTED_ERRORS: usize = 3;
        let messages: Vec<_> = self.errors.iter().take(MAX_LISTED_ERRORS).map(|error| error.message.as_str()).collect();
        let suffix = if self.errors.len() > MAX_LISTED_ERRORS { "; and more, listed in `errors`" } else { "" };
        write!(f, "policy `{}` rejects the spec: {}{suffix}", self.policy, messages.join("; "))
    }
}

/// An invalid claim name or claim value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClaimError {
    #[error("a claim name must be 1 to {max_length} ASCII characters, with no space, `$` or brace")]
    InvalidName { max_length: usize },
    #[error("is empty: set a value or omit the claim")]
    EmptyValue,
    #[error("is an empty list, which no caller can match")]
    EmptyList,
    #[error("starts or ends with whitespace")]
    SurroundingWhitespace,
    #[error("is not in Unicode normalization form NFC")]
    NotNfc,
    #[error("must be a string, a number or a boolean")]
    NotScalar,
    #[error(transparent)]
    Text(#[from] TextError),
}

/// An invalid pattern in a policy or a grant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("has a `${{` with no closing `}}`; write `$${{` for a literal `${{`")]
    UnterminatedPlaceholder,
    #[error("{0}; a pattern may also contain `*` and `${{claim}}`")]
    Name(#[from] NameError),
    #[error("`**` must be a whole label, as in **.shop.internal")]
    PartialLabelDoubleStar,
    #[error("write an address range in CIDR notation, as in 10.1.0.0/16")]
    WildcardAddress,
    #[error("a non-ASCII label cannot contain `*` or a claim")]
    NonAsciiWildcardLabel,
    #[error("must have the form name@domain, as in *@shop.internal")]
    MissingAtSign,
    #[error("a URI with `*` or a claim cannot contain `%`, `?`, `#`, userinfo, `//` or a dot segment")]
    AmbiguousUri,
    #[error("a claim is allowed in the value of an option, but not in its name")]
    ClaimInOptionName,
    #[error("a claim cannot follow a backslash")]
    ClaimAfterBackslash,
    #[error(transparent)]
    Text(#[from] TextError),
    #[error(transparent)]
    Claim(#[from] ClaimError),
    #[error(transparent)]
    Attribute(#[from] AttributeError),
    #[error(transparent)]
    San(#[from] SanError),
    #[error(transparent)]
    DnsName(#[from] DnsNameError),
    #[error(transparent)]
    Mailbox(#[from] MailboxError),
    #[error(transparent)]
    Network(#[from] NetworkError),
    #[error(transparent)]
    Uri(#[from] UriError),
    #[error(transparent)]
    SshOption(#[from] OptionError),
    #[error(transparent)]
    SshPrincipal(#[from] PrincipalError),
}
