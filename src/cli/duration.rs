//! The value parser for flags that accept a timeout or an interval.

use std::time::Duration;

use crate::spec::{self, DurationError};

pub fn parse_positive_duration(text: &str) -> Result<Duration, DurationError> {
    spec::Duration::parse_positive(text).map(|duration| Duration::from_secs(duration.as_seconds().unsigned_abs()))
}
