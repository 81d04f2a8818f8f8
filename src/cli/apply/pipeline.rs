//! One run over a document. The steps are ordered so that the next run recovers from a crash between any two of them.

use super::args::{ApplyArgs, RunMode};
use super::content::resolve_contents;
use super::disk::{self, Directories};
use super::document::{DocumentSource, FileRole};
use super::entry_state::EntryState;
use super::hooks::find_pending_hooks;
use super::issuer_files::IssuerFiles;
use super::keys::{self, MissingKey};
use super::progress::Progress;
use super::remote::Remote;
use super::report::Report;
use super::trust::check_trust_anchors;
use crate::cli::client::Problem;

/// Rereads the document, the token and the CA file, and applies the document. On `Err`, nothing was changed.
pub async fn apply_document(args: &ApplyArgs, source: &mut DocumentSource) -> Result<Report, Problem> {
    run_steps(args, source).await.map_err(|problem| source.add_line_numbers(problem))
}

async fn run_steps(args: &ApplyArgs, source: &mut DocumentSource) -> Result<Report, Problem> {
    let mut states: Vec<EntryState> = source.read_entries()?.into_iter().map(EntryState::new).collect();
    let client = args.connection.build_client()?;
    let remote = Remote { client: &client, hostname: source.hostname(), take_over: args.take_over };
    let mode = args.mode();
    let progress = Progress::start();

    // Nothing is written, locally or on the server, until the server has accepted the whole document.
    disk::resolve_targets(&mut states, source.base_directory())?;
    let mut directories = Directories::open(&mut states);
    keys::load_keys(&mut states, &directories, MissingKey::UsePlaceholder, &progress);
    remote.plan_entries(&mut states, &progress).await?;

    match mode {
        RunMode::DryRun => keys::mask_placeholder_keys(&mut states),
        RunMode::Apply => {
            directories.lock_directories(&mut states, &progress).await;
            // A key is written before it is certified, so that a failing disk cannot cause a reissue on every run.
            keys::load_keys(&mut states, &directories, MissingKey::Generate, &progress);
            disk::write_files(&mut states, &directories, |role| role == FileRole::Key, &progress);
            remote.apply_entries(&mut states, &progress).await;
        }
    }
    let mut issuer_files = IssuerFiles::new(&client);
    resolve_contents(&mut states, &client, &mut issuer_files, mode).await;
    if !args.replace_trust {
        check_trust_anchors(&mut states, &directories, &mut issuer_files).await;
    }
    match mode {
        RunMode::DryRun => disk::plan_files(&mut states, &directories),
        RunMode::Apply => disk::write_files(&mut states, &directories, |role| role != FileRole::Key, &progress),
    }
    drop(progress);

    let mut hooks = find_pending_hooks(&states, &directories);
    if mode == RunMode::Apply {
        for hook in &mut hooks {
            hook.run(source.base_directory(), args.on_change_timeout, &directories).await;
        }
    }
    states.iter_mut().for_each(EntryState::restore_rejection);
    Ok(Report { mode, states, hooks })
}
