//! The validity that a spec requests, the validity that a certificate has, and when it is due for renewal.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::macros::serde_as_text;
use super::time::{Duration, DurationError, Instant};

/// The validity that a spec requests. A lifetime stays a duration; it is never replaced by the resulting dates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValiditySpec {
    #[serde(default, skip_serializing_if = "Start::is_at_signing")]
    pub(super) start: Start,
    pub(super) end: End,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Start {
    #[default]
    #[serde(rename = "signing")]
    AtSigning,
    Always,
    At(Instant),
}

impl Start {
    fn is_at_signing(&self) -> bool {
        *self == Self::AtSigning
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum End {
    After(Duration),
    At(Instant),
    Forever,
}

impl ValiditySpec {
    /// `not_before` is backdated by this much, for verifiers whose clocks are behind.
    const BACKDATE: Duration = Duration::seconds(60);

    pub fn from_lifetime(lifetime: Duration) -> Self {
        Self { start: Start::AtSigning, end: End::After(lifetime) }
    }

    /// Returns the expiry of a certificate signed at `now`, before truncation to its chain. `None` is `forever`.
    pub fn compute_not_after(&self, now: Instant) -> Option<Instant> {
        match self.end {
            End::After(lifetime) => Some(now.plus(lifetime)),
            End::At(not_after) => Some(not_after),
            End::Forever => None,
        }
    }

    /// Returns true if the expiry is set by `lifetime` rather than by `not_after`.
    pub fn has_lifetime(&self) -> bool {
        matches!(self.end, End::After(_))
    }

    pub fn fixed_start(&self) -> Option<Instant> {
        if let Start::At(start) = self.start { Some(start) } else { None }
    }

    /// Returns the validity of a certificate signed at `now` by an issuer whose chain expires at `chain_expiry`.
    pub fn resolve(&self, now: Instant, chain_expiry: Option<Instant>) -> EffectiveValidity {
        let requested_not_after = self.compute_not_after(now);
        let truncated = expires_later(requested_not_after, chain_expiry);
        let not_before = match self.start {
            Start::AtSigning => Some(now.minus(Self::BACKDATE)),
            Start::Always => None,
            Start::At(start) => Some(start),
        };
        let not_after = if truncated { chain_expiry } else { requested_not_after };
        let start = self.fixed_start().unwrap_or(now);
        EffectiveValidity { period: ValidityPeriod { not_before, not_after }, start, truncated }
    }

    /// The requested lifetime, if it is finite and does not depend on the time of signing.
    pub(super) fn fixed_lifetime(&self) -> Option<Duration> {
        match (self.start, self.end) {
            (_, End::After(lifetime)) => Some(lifetime),
            (Start::At(start), End::At(end)) => Some(end.since(start)),
            _ => None,
        }
    }
}

/// Returns true if expiry `a` is later than expiry `b`. `None` means no expiry.
pub(super) fn expires_later(a: Option<Instant>, b: Option<Instant>) -> bool {
    b.is_some_and(|b| a.is_none_or(|a| a > b))
}

/// The dates in a certificate. `None` is SSH's `always` or `forever`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValidityPeriod {
    pub not_before: Option<Instant>,
    pub not_after: Option<Instant>,
}

/// The validity that a certificate was issued with, from which its renewal time is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EffectiveValidity {
    #[serde(rename = "window")]
    pub period: ValidityPeriod,
    /// `not_before` without the backdating.
    #[serde(rename = "starts")]
    pub start: Instant,
    /// `not_after` is earlier than requested, because the issuer's chain expires then.
    #[serde(rename = "cut_short", default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl EffectiveValidity {
    /// The validity of a certificate that was issued elsewhere.
    pub fn from_dates(not_before: Instant, not_after: Instant) -> Self {
        let period = ValidityPeriod { not_before: Some(not_before), not_after: Some(not_after) };
        Self { period, start: not_before, truncated: false }
    }

    /// Returns the time at which renewal is due, or `None` if the certificate never expires.
    pub fn renew_at(&self, renew_before: RenewBefore) -> Option<Instant> {
        let not_after = self.period.not_after?;
        let lifetime = not_after.since(self.start);
        let limit = if self.truncated { RenewBefore::ONE_THIRD } else { RenewBefore::MAX };
        Some(not_after.minus(renew_before.to_duration(lifetime).min(limit.to_duration(lifetime))))
    }
}

/// How long before its expiry a certificate is due for renewal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RenewBefore {
    Duration(Duration),
    /// A fraction of the lifetime in 300ths of a percent, so that 1/3 and any percentage with two decimals are exact.
    Fraction(u16),
}

impl RenewBefore {
    const DENOMINATOR: u16 = 30_000;
    pub const ONE_THIRD: Self = Self::Fraction(Self::DENOMINATOR / 3);
    /// 90% of the lifetime. A larger value would renew on almost every request.
    pub(super) const MAX: Self = Self::Fraction(Self::DENOMINATOR / 10 * 9);

    pub fn to_duration(self, lifetime: Duration) -> Duration {
        match self {
            Self::Duration(duration) => duration,
            Self::Fraction(numerator) => lifetime.scale(numerator.into(), Self::DENOMINATOR.into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RenewBeforeError {
    #[error(transparent)]
    Duration(#[from] DurationError),
    #[error("a percentage must be from 0% to 90%: a larger value would cause a renewal loop")]
    InvalidPercentage,
}

impl FromStr for RenewBefore {
    type Err = RenewBeforeError;

    fn from_str(text: &str) -> Result<Self, RenewBeforeError> {
        if text == "1/3" {
            return Ok(Self::ONE_THIRD);
        }
        let Some(percent) = text.trim().strip_suffix('%') else { return Ok(Self::Duration(text.parse()?)) };
        match percent.trim().parse::<f64>() {
            Ok(percent @ 0.0..=90.0) => Ok(Self::Fraction((percent * 100.0).round() as u16 * 3)),
            _ => Err(RenewBeforeError::InvalidPercentage),
        }
    }
}

impl fmt::Display for RenewBefore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ONE_THIRD => f.write_str("1/3"),
            Self::Fraction(numerator) => write!(f, "{}%", f64::from(numerator / 3) / 100.0),
            Self::Duration(duration) => duration.fmt(f),
        }
    }
}

serde_as_text!(RenewBefore);
