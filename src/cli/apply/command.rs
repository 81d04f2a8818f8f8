//! The entry point of `steadycert apply`, and its exit status.

use std::process::ExitCode;

use super::args::ApplyArgs;
use super::document::{DocumentSource, Variables};
use super::pipeline::apply_document;
use super::render::print_outcome;
use super::watch::watch_document;

/// The exit status of a successful run with changes, under `--detailed-exitcode`.
const EXIT_CHANGED: u8 = 2;

pub async fn run_apply(args: ApplyArgs) -> anyhow::Result<ExitCode> {
    let mut source = DocumentSource::new(&args.file, Variables { hostname: args.resolve_hostname()? });
    if args.watch {
        return watch_document(&args, source).await;
    }
    let outcome = apply_document(&args, &mut source).await;
    print_outcome(&args, &outcome, &source)?;
    Ok(match outcome {
        Ok(report) if report.failure_count() > 0 => ExitCode::FAILURE,
        Ok(report) if report.has_changes() && args.detailed_exitcode => ExitCode::from(EXIT_CHANGED),
        Ok(_) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    })
}
