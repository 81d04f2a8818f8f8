//! Instants and durations, with a resolution of one second.

use std::{fmt, str::FromStr};

use jiff::{Span, Timestamp, civil::DateTime, tz::TimeZone};

use super::macros::serde_as_text;

/// A time from 1970 to the end of 9999, the range that both X.509 and SSH can express.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(i64);

impl Instant {
    pub const MAX: Self = Self(253_402_300_799);

    pub fn from_unix(seconds: i64) -> Self {
        Self(seconds.clamp(0, Self::MAX.0))
    }

    pub fn unix(self) -> i64 {
        self.0
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self::from_unix(self.0.saturating_add(duration.0))
    }

    pub fn minus(self, duration: Duration) -> Self {
        Self::from_unix(self.0.saturating_sub(duration.0))
    }

    /// Returns zero if `earlier` is later than `self`.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::seconds(self.0 - earlier.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InstantError {
    #[error("is not a timestamp: write 2030-01-31T12:00:00Z, or 2030-01-31 for midnight UTC")]
    Malformed,
    #[error("is before 1970")]
    BeforeUnixEpoch,
}

/// A `DateTime`, because `Timestamp` cannot represent the last second of 9999, which certificates use for "no expiry".
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

impl FromStr for Instant {
    type Err = InstantError;

    fn from_str(text: &str) -> Result<Self, InstantError> {
        let text = text.trim();
        let utc = match text.parse::<Timestamp>() {
            Ok(timestamp) => Some(TimeZone::UTC.to_datetime(timestamp)),
            // Parsing this as a `DateTime` would silently drop its offset or time zone name.
            Err(_) if text.get(10..).is_some_and(|time| time.contains(['[', '+', '-'])) => None,
            Err(_) => text.trim_end_matches(['Z', 'z']).parse::<DateTime>().ok(),
        };
        match utc.ok_or(InstantError::Malformed)?.duration_since(EPOCH).as_secs() {
            ..0 => Err(InstantError::BeforeUnixEpoch),
            seconds => Ok(Self::from_unix(seconds)),
        }
    }
}

impl fmt::Display for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}Z", EPOCH.saturating_add(jiff::SignedDuration::from_secs(self.0)))
    }
}

serde_as_text!(Instant);

/// A duration that is never negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(i64);

const SECONDS_PER_DAY: i64 = 86_400;

impl Duration {
    pub const ZERO: Self = Self(0);
    /// The longest duration that can be parsed, and therefore stored.
    pub const MAX: Self = Self::days(7000 * 365);

    pub const fn seconds(seconds: i64) -> Self {
        Self(if seconds < 0 { 0 } else { seconds })
    }

    pub const fn hours(hours: i64) -> Self {
        Self::seconds(hours * 3600)
    }

    pub const fn days(days: i64) -> Self {
        Self::seconds(days * SECONDS_PER_DAY)
    }

    pub fn as_seconds(self) -> i64 {
        self.0
    }

    /// Multiplies by `numerator / denominator`, rounding down.
    pub fn scale(self, numerator: i64, denominator: i64) -> Self {
        Self::seconds(self.0.saturating_mul(numerator) / denominator)
    }

    /// Parses a duration that must not be zero.
    pub fn parse_positive(text: &str) -> Result<Self, DurationError> {
        Some(text.parse()?).filter(|duration| *duration > Self::ZERO).ok_or(DurationError::Zero)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("needs a unit, as in 90d, 12h or 30m")]
    MissingUnit,
    #[error("is not a duration: write 90d, 2160h, 12w6d or P90D")]
    Malformed,
    #[error("is in months, which differ in length: write days, as in 90d")]
    Months,
    #[error("could be minutes or months: write 30m for minutes, or use days")]
    AmbiguousUnit,
    #[error("must not be negative")]
    Negative,
    #[error("must be a whole number of seconds")]
    FractionalSeconds,
    #[error("is longer than 7000 years")]
    TooLong,
    #[error("must be longer than zero")]
    Zero,
}

impl FromStr for Duration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        let text = text.trim();
        if text.parse::<f64>().is_ok() {
            return Err(DurationError::MissingUnit);
        }
        let lower = text.to_ascii_lowercase();
        let span: Span = lower.parse().map_err(|_| DurationError::Malformed)?;
        if span.get_months() != 0 {
            return Err(DurationError::Months);
        }
        if text.ends_with('M') && !lower.contains(['p', 'h']) {
            return Err(DurationError::AmbiguousUnit);
        }
        if span.is_negative() {
            return Err(DurationError::Negative);
        }
        if span.get_milliseconds() != 0 || span.get_microseconds() != 0 || span.get_nanoseconds() != 0 {
            return Err(DurationError::FractionalSeconds);
        }
        let days = i64::from(span.get_years()) * 365 + i64::from(span.get_weeks()) * 7 + i64::from(span.get_days());
        let seconds =
            days * SECONDS_PER_DAY + i64::from(span.get_hours()) * 3600 + span.get_minutes() * 60 + span.get_seconds();
        if seconds > Self::MAX.0 {
            return Err(DurationError::TooLong);
        }
        Ok(Self(seconds))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let parts = [
            (self.0 / SECONDS_PER_DAY, 'd'),
            (self.0 % SECONDS_PER_DAY / 3600, 'h'),
            (self.0 % 3600 / 60, 'm'),
            (self.0 % 60, 's'),
        ];
        parts.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

serde_as_text!(Duration);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_durations_parse_to_the_same_value() {
        for text in ["90d", "2160h", "+12w6d", "90 days", "P90D", " 90D ", "p90d", "129600m"] {
            assert_eq!(text.parse(), Ok(Duration::days(90)), "{text}");
        }
        assert_eq!("1y".parse(), Ok(Duration::days(365)));
        assert_eq!("1.5h".parse::<Duration>().unwrap().to_string(), "1h30m");
    }

    #[test]
    fn ambiguous_durations_are_rejected() {
        for text in ["90", "3mo", "P3M", "3M", "-1d", "1d ago", "1.5s", "9999y", "", "soon"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }

    #[test]
    fn equivalent_instants_parse_to_the_same_value() {
        for text in ["2030-01-31", "2030-01-31 00:00:00", "2030-01-31T01:00:00+01:00", "2030-01-31t00:00:00.9z"] {
            assert_eq!(text.parse::<Instant>().unwrap().to_string(), "2030-01-31T00:00:00Z", "{text}");
        }
        assert_eq!(Instant::MAX.to_string().parse(), Ok(Instant::MAX));
        for text in ["1969-12-31", "2030-02-30", "2030-01-31T12:00[Europe/Paris]", "01/02/2030"] {
            assert!(text.parse::<Instant>().is_err(), "{text}");
        }
    }
}
