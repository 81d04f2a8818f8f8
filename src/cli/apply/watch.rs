//! `--watch`: applies the document repeatedly, and retries failed runs with exponential backoff.

use std::process::ExitCode;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::signal::unix::{SignalKind, signal};

use super::args::ApplyArgs;
use super::document::DocumentSource;
use super::pipeline::apply_document;
use super::render::print_outcome;
use super::report::Report;
use crate::{cli::client::Problem, server::ShutdownSignal, spec::Instant};

const MIN_DELAY: Duration = Duration::from_secs(1);
/// The error codes that end the process if the first run returns one.
const CONFIGURATION_ERROR_CODES: [&str; 3] = [Problem::INVALID_DOCUMENT, Problem::INVALID_SETTINGS, "invalid_spec"];

pub async fn watch_document(args: &ApplyArgs, source: DocumentSource) -> anyhow::Result<ExitCode> {
    let shutdown = ShutdownSignal::register()?;
    // A run is crash-safe, so it is also safe to cancel at any await point.
    tokio::select! {
        result = apply_repeatedly(args, source) => result,
        () = shutdown.wait() => Ok(ExitCode::SUCCESS),
    }
}

async fn apply_repeatedly(args: &ApplyArgs, mut source: DocumentSource) -> anyhow::Result<ExitCode> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut is_first_run = true;
    let mut backoff = None::<Duration>;
    loop {
        let outcome = apply_document(args, &mut source).await;
        let succeeded = outcome.as_ref().is_ok_and(|report| report.failure_count() == 0);
        if is_first_run || backoff.is_some() || !succeeded || outcome.as_ref().is_ok_and(Report::has_changes) {
            print_outcome(args, &outcome, &source)?;
        }
        // At startup an operator is present to fix the document or the settings. Later runs are unattended.
        if is_first_run && outcome.as_ref().is_err_and(|problem| CONFIGURATION_ERROR_CODES.contains(&&*problem.code)) {
            return Ok(ExitCode::FAILURE);
        }
        is_first_run = false;
        backoff = (!succeeded).then(|| backoff.map_or(MIN_DELAY, |previous| (previous * 2).min(args.interval)));
        // Up to 10% of jitter desynchronizes hosts that started at the same time.
        let delay = backoff.unwrap_or(args.interval).mul_f64(1.0 - fastrand::f64() / 10.0);
        let renewal_delay = outcome.ok().and_then(|report| get_renewal_delay(&report));
        tokio::select! {
            () = tokio::time::sleep(renewal_delay.map_or(delay, |renewal_delay| renewal_delay.min(delay))) => {}
            _ = hangup.recv() => {}
        }
    }
}

/// Returns the time until the earliest `renew_at`. It uses the absolute difference, so if the local clock has passed
/// `renew_at` and the server's clock has not, each delay is twice the previous one.
fn get_renewal_delay(report: &Report) -> Option<Duration> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
    report
        .states
        .iter()
        .filter(|state| state.entry.kind.is_certificate())
        .filter_map(|state| state.response.as_ref())
        .filter(|response| response.get_status_str("/state") == Some("valid"))
        .filter_map(|response| response.get_status_str("/renew_at")?.parse::<Instant>().ok())
        .map(|renew_at| Duration::from_secs(renew_at.unix().unsigned_abs()).abs_diff(now).max(MIN_DELAY))
        .min()
}
