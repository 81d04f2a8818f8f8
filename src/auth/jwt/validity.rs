//! The validity period of a JWT (RFC 7519 sections 4.1.4 and 4.1.5).

use serde_json::{Map, Value};

use crate::auth::error::JwtError;
use crate::spec::{Duration, Instant};

/// The tolerance for a provider whose clock is ahead. It applies to `nbf` only, not to `exp`.
const MAX_CLOCK_SKEW: Duration = Duration::seconds(60);

pub struct JwtValidity {
    not_before: Option<Instant>,
    expires_at: Instant,
}

impl JwtValidity {
    pub fn from_payload(payload: &Map<String, Value>) -> Result<Self, JwtError> {
        let parse_timestamp = |claim: &'static str| match payload.get(claim).map(Value::as_f64) {
            Some(None) => Err(JwtError::InvalidTimestamp { claim }),
            seconds => Ok(seconds.flatten().map(|seconds| Instant::from_unix(seconds as i64))),
        };
        let expires_at = parse_timestamp("exp")?.ok_or(JwtError::MissingExpiry)?;
        Ok(Self { not_before: parse_timestamp("nbf")?, expires_at })
    }

    pub fn check_time(&self, now: Instant) -> Result<(), JwtError> {
        match self.not_before {
            _ if now >= self.expires_at => Err(JwtError::Expired { expired_at: self.expires_at }),
            Some(not_before) if not_before > now.plus(MAX_CLOCK_SKEW) => Err(JwtError::NotYetValid { not_before }),
            _ => Ok(()),
        }
    }
}
