//! One scrape of a server's metrics.

use super::Client;

/// The flag that enables the metrics listener.
pub const METRICS_FLAG: &str = "--metrics-listen=127.0.0.1:0";

pub struct Metrics(pub String);

impl Metrics {
    pub(super) async fn scrape(url: &str) -> Self {
        Self(Client::new(url, "", b"").anonymous().download("/metrics").await)
    }

    /// `series` is the name and labels in exposition format, without the `steadycert_` prefix.
    pub fn find(&self, series: &str) -> Option<i64> {
        let prefix = format!("steadycert_{series} ");
        self.0.lines().find_map(|line| line.strip_prefix(&prefix)).map(|value| value.parse().unwrap())
    }

    #[track_caller]
    pub fn get(&self, series: &str) -> i64 {
        let Some(value) = self.find(series) else { panic!("no {series} in:\n{}", self.0) };
        value
    }

    #[track_caller]
    pub fn shed_count(&self, limit: &str) -> i64 {
        self.get(&format!("shed_total{{limit=\"{limit}\"}}"))
    }
}
