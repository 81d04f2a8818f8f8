//! The hidden files that `apply` creates next to a managed file.

use std::{os::unix::ffi::OsStrExt, path::Path, sync::Arc};

use crate::cli::apply::{document::Entry, managed_file::FileTarget};
use crate::spec::Digest;

/// An empty file which records that an entry's `on_change` command is pending for a managed file.
///
/// It is stored next to the managed file instead of in a state directory, so that the next run finds it regardless of
/// the user and the document.
pub struct PendingMarker {
    pub(super) directory: Arc<Path>,
    pub(super) name: String,
}

impl PendingMarker {
    pub fn new(entry: &Entry, target: &FileTarget) -> Self {
        let identity = [entry.field_path().as_bytes(), b"/", target.name.as_bytes()].concat();
        Self { directory: target.directory.clone(), name: format_hidden_name(&identity, "pending") }
    }
}

/// Returns the name of the temporary file for the new content of `target`. The name is deterministic, so that the next
/// run can remove a file that a crash left behind.
pub fn get_temporary_name(target: &FileTarget) -> String {
    format_hidden_name(target.name.as_bytes(), "new")
}

fn format_hidden_name(identity: &[u8], extension: &str) -> String {
    format!(".steadycert-{:016x}.{extension}", Digest::of(identity).truncate_to_i64())
}
