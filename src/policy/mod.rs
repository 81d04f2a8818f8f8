//! Policies: defaults for a certificate spec, and rules that limit the normalized result.
//!
//! A policy is evaluated against the caller's claims. Grants are checked one layer up, in `auth`.

mod checker;
mod claims;
mod defaults;
mod error;
mod evaluation;
mod pattern;
mod san;
pub mod schema;
mod spec;
mod ssh;
mod ssh_option;
#[cfg(test)]
mod tests;
mod uri;
mod x509;

pub use claims::Claims;
pub(crate) use claims::{parse_claim_map, parse_claim_value};
pub use error::{ClaimError, PatternError, PolicyViolation};
pub use evaluation::{Policy, PolicyTarget};
pub(crate) use pattern::{MatchMode, Pattern};
pub use spec::PolicySpec;
