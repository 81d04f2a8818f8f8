//! Records that a data directory has had a CA, so that a lost database is never replaced by a new CA.

use std::path::{Path, PathBuf};

use super::admin_token::read_admin_token;
use super::atomic_file::AtomicFile;
use crate::auth::has_token_secret_format;

const MARKER_FILE: &str = "ca.state";
/// A first start has begun, so a generated admin token does not imply a CA.
const INITIALIZING: &str = "initializing\n";
const INITIALIZED: &str = "initialized\n";

/// Returns the files that show that `data_directory` has had a CA. Call it before reading the database: a concurrent
/// server may initialize the database in between, but it updates the marker only afterwards.
pub fn find_ca_evidence(data_directory: &Path) -> Vec<PathBuf> {
    // Version 0.1.0 wrote no marker. A master key, or a token that the operator chose, may precede the first start.
    let [token_file, roots_file, log_file, marker_file] =
        ["admin.token", "ca.pem", "steadycert.db-wal", MARKER_FILE].map(|name| data_directory.join(name));
    let has_generated_token = read_admin_token(&token_file).is_ok_and(|token| has_token_secret_format(&token));
    let mut evidence = Vec::from_iter(has_generated_token.then_some(token_file));
    evidence.extend([roots_file, log_file].into_iter().filter(|path| path.metadata().is_ok_and(|file| file.len() > 0)));
    // The marker is read last, because a first start writes it before any of those files.
    if marker_file.exists() {
        if has_content(&marker_file, INITIALIZING) {
            return Vec::new();
        }
        evidence.push(marker_file);
    }
    evidence
}

pub fn mark_initializing(data_directory: &Path) {
    let path = data_directory.join(MARKER_FILE);
    // `mark_initialized` reports a directory that is not writable.
    let _ = create_marker(&path, INITIALIZING).and_then(AtomicFile::persist_if_missing);
}

/// A failure is not fatal, because a server whose state is elsewhere may have a read-only data directory.
pub fn mark_initialized(data_directory: &Path) {
    let path = data_directory.join(MARKER_FILE);
    if !has_content(&path, INITIALIZED)
        && let Err(error) = create_marker(&path, INITIALIZED).and_then(AtomicFile::persist)
    {
        let cause = format!("{error:#}");
        tracing::warn!(cause, "cannot record that the data directory has a CA, so a lost database may go undetected");
    }
}

fn create_marker(path: &Path, content: &str) -> anyhow::Result<AtomicFile> {
    AtomicFile::new(path, content.as_bytes())?.set_world_readable()
}

fn has_content(path: &Path, content: &str) -> bool {
    std::fs::read_to_string(path).is_ok_and(|text| text == content)
}
