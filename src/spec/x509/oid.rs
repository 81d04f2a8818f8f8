//! Object identifiers.

use std::{fmt, str::FromStr};

use crate::spec::serde_as_text;

/// An identifier that DER can encode (X.690 section 8.19.4).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(Vec<u64>);

impl Oid {
    /// `arcs` is not validated.
    pub(super) fn from_arcs(arcs: &[u64]) -> Self {
        Self(arcs.to_vec())
    }

    pub fn arcs(&self) -> &[u64] {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("is not an OID: write numbers separated by dots, as in 1.3.6.1.4.1.32473.1")]
pub struct OidError;

impl FromStr for Oid {
    type Err = OidError;

    fn from_str(text: &str) -> Result<Self, OidError> {
        let parse_arc = |arc: &str| arc.parse().ok().filter(|_| !arc.starts_with('+'));
        let arcs: Option<Vec<u64>> = text.trim().splitn(32, '.').map(parse_arc).collect();
        match arcs.as_deref() {
            Some(arcs @ ([0 | 1, 0..40, ..] | [2, 0..=0xffff_ffff, ..])) => Ok(Self::from_arcs(arcs)),
            _ => Err(OidError),
        }
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(i, arc)| write!(f, "{}{arc}", if i == 0 { "" } else { "." }))
    }
}

serde_as_text!(Oid);
