//! `on_change` commands. A marker next to each changed file records that its command is pending, until it succeeds.

use std::collections::HashMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Serialize;

use super::disk::{Directories, PendingMarker};
use super::entry_state::EntryState;
use super::managed_file::FileChange;
use crate::cli::client::TOKEN_VARIABLE;

const MAX_POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Serialize)]
pub struct Hook {
    pub command: Vec<String>,
    /// True if the command is pending only because an earlier run failed or was interrupted.
    pub retried: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip)]
    markers: Vec<PendingMarker>,
}

/// Returns one hook for each distinct pending command, however many entries share it.
pub fn find_pending_hooks(states: &[EntryState], directories: &Directories) -> Vec<Hook> {
    let mut hooks = Vec::new();
    let mut index_by_command = HashMap::new();
    for state in states.iter().filter(|state| !state.has_failed() && !state.entry.on_change.is_empty()) {
        let command = &state.entry.on_change;
        for file in &state.files {
            let marker = PendingMarker::new(&state.entry, &file.target);
            let content_changed = file.change.as_ref().is_some_and(FileChange::changes_content);
            if !content_changed && !directories.has_marker(&marker) {
                continue;
            }
            let index = *index_by_command.entry(command).or_insert_with(|| {
                hooks.push(Hook { command: command.clone(), retried: true, error: None, markers: Vec::new() });
                hooks.len() - 1
            });
            if let Some(hook) = hooks.get_mut(index) {
                hook.retried &= !content_changed;
                hook.markers.push(marker);
            }
        }
    }
    hooks
}

impl Hook {
    /// Runs the command, and removes its markers if it succeeds.
    pub async fn run(&mut self, working_directory: &Path, timeout: Duration, directories: &Directories) {
        let result = run_command(&self.command, working_directory, timeout).await;
        let result = result.and_then(|()| self.markers.iter().try_for_each(|marker| directories.remove_marker(marker)));
        self.error = result.err().map(|error| format!("{error:#}"));
    }
}

async fn run_command(command: &[String], working_directory: &Path, timeout: Duration) -> anyhow::Result<()> {
    let (program, arguments) = command.split_first().context("the command is empty")?;
    // Standard output is reserved for the plan, and a service that the command starts must not inherit the token.
    let mut child = Command::new(program)
        .args(arguments)
        .current_dir(working_directory)
        .env_remove(TOKEN_VARIABLE)
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .process_group(0)
        .spawn()
        .with_context(|| format!("cannot start `{program}`"))?;
    let started_at = Instant::now();
    while started_at.elapsed() < timeout {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "the command failed with {status}");
            return Ok(());
        }
        tokio::time::sleep((started_at.elapsed() / 8).min(MAX_POLL_INTERVAL)).await;
    }
    killpg(Pid::from_raw(child.id().try_into()?), Signal::SIGKILL)
        .context("the command timed out and cannot be killed")?;
    child.wait()?;
    bail!("the command timed out after {} s and was killed; see --on-change-timeout", timeout.as_secs())
}
