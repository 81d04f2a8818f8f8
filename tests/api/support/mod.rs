//! Shared test helpers. Test modules import them with `use crate::support::*;`.

mod client;
mod database;
mod environment;
mod fixture;
mod in_process;
mod metrics;
mod response;
mod scratch;
mod server;
mod sshd;
mod tls;
mod x509;

pub use client::Client;
pub use environment::{TestEnvironment, steadycert_command};
pub use fixture::Fixture;
pub use in_process::{CLOCK_SETTLE_TIME, InProcessServer};
pub use metrics::{METRICS_FLAG, Metrics};
pub use response::{JsonExt, Response};
pub use scratch::ScratchDir;
pub use serde_json::{Value, json};
pub use server::{Process, Server};
pub use sshd::Sshd;
pub use tls::run_tls_handshake;
pub use x509::{
    decode_pem, decode_pem_blocks, download_files, dump_x509_text, generate_external_ca, generate_external_leaf,
    webpki_verify,
};

use std::time::{Duration, Instant};

pub const X509: &str = "/v1/x509/certificates";
pub const SSH: &str = "/v1/ssh/certificates";

pub const X509_ISSUERS: &str = "/v1/x509/issuers";
pub const SSH_ISSUERS: &str = "/v1/ssh/issuers";
pub const WEB: &str = "/v1/x509/certificates/web";
pub const ALICE: &str = "/v1/ssh/certificates/alice";

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;
pub const YEAR: i64 = 365 * DAY;

/// Long enough for a loaded machine. Only a failing test waits for the full timeout.
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// The path and minimal spec of one X.509 and one SSH certificate.
pub fn minimal_specs() -> [(&'static str, Value); 2] {
    [(WEB, json!({"sans": ["web.internal"]})), (ALICE, json!({"type": "user", "principals": ["alice"]}))]
}

/// Returns `base` with the members of `overrides` added or replaced.
pub fn merge(base: &Value, overrides: Value) -> Value {
    let mut merged = base.as_object().unwrap().clone();
    merged.extend(overrides.as_object().unwrap().clone());
    merged.into()
}

/// The factor by which the fault and fuzz tests multiply their iteration counts: `STEADYCERT_TEST_EFFORT`, or 1.
pub fn effort_multiplier() -> usize {
    let parsed = std::env::var("STEADYCERT_TEST_EFFORT").map(|text| text.parse::<std::num::NonZero<usize>>());
    parsed.map_or(1, |number| number.expect("STEADYCERT_TEST_EFFORT must be a positive integer").get())
}

pub fn format_rfc3339(unix: i64) -> String {
    jiff::Timestamp::from_second(unix).unwrap().to_string()
}

pub fn wall_clock_now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Calls `poll` until it returns `Some`. Panics after `WAIT_TIMEOUT`.
pub async fn wait_until<T>(description: &str, mut poll: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = poll().await {
            return result;
        }
        assert!(start.elapsed() < WAIT_TIMEOUT, "timed out waiting for {description}");
        tokio::time::sleep((start.elapsed() / 10).clamp(Duration::from_millis(3), Duration::from_millis(100))).await;
    }
}

#[track_caller]
pub fn assert_contains(text: &str, substring: &str) {
    assert!(text.contains(substring), "expected {substring:?} in:\n{text}");
}

#[track_caller]
pub fn assert_not_contains(text: &str, substring: &str) {
    assert!(!text.contains(substring), "did not expect {substring:?} in:\n{text}");
}
