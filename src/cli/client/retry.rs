//! The delays between the attempts of a request that the server could not process at the time.

use std::time::Duration;

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::header::HeaderValue;

const MAX_RETRY_COUNT: usize = 4;
const DEFAULT_DELAY: Duration = Duration::from_secs(1);
/// A longer `Retry-After` ends the retries, because `apply` may hold directory locks while it waits.
const MAX_DELAY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct RetryBudget {
    retry_count: usize,
}

impl RetryBudget {
    /// Sleeps for at least `retry_after`. Returns false, without sleeping, if the request must not be retried.
    pub async fn wait_for_retry(&mut self, retry_after: Option<&HeaderValue>) -> bool {
        let delay = retry_after.and_then(|value| parse_retry_after(value, Timestamp::now())).unwrap_or(DEFAULT_DELAY);
        if self.retry_count >= MAX_RETRY_COUNT || delay > MAX_DELAY {
            return false;
        }
        self.retry_count += 1;
        // Up to 25% of jitter desynchronizes hosts that were rejected at the same time.
        tokio::time::sleep(delay.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
        true
    }
}

/// Accepts seconds or an HTTP date (RFC 9110 section 10.2.3).
fn parse_retry_after(value: &HeaderValue, now: Timestamp) -> Option<Duration> {
    let text = value.to_str().ok()?;
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(date.duration_since(now).try_into().unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_accepts_seconds_and_dates() {
        let now = "2027-01-07T12:00:00Z".parse().unwrap();
        let parse_seconds = |text| parse_retry_after(&HeaderValue::from_static(text), now).map(|delay| delay.as_secs());
        let values = ["7", "Thu, 07 Jan 2027 12:00:09 GMT", "Thu, 07 Jan 2027 11:00:00 GMT", "-1", "soon"];
        assert_eq!(values.map(parse_seconds), [Some(7), Some(9), Some(0), None, None]);
    }
}
