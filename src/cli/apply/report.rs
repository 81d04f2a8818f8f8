//! The result of a run, and its `--json` representation.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json};

use super::args::RunMode;
use super::document::FileRole;
use super::entry_state::{EntryResponse, EntryState};
use super::hooks::Hook;
use super::managed_file::FileChange;
use crate::cli::client::{Problem, ResourceKind};

pub struct Report {
    pub mode: RunMode,
    pub states: Vec<EntryState>,
    pub hooks: Vec<Hook>,
}

impl Report {
    pub fn has_changes(&self) -> bool {
        self.states.iter().any(EntryState::has_changes) || !self.hooks.is_empty()
    }

    /// Returns the number of failed entries and failed hooks.
    pub fn failure_count(&self) -> usize {
        let failed_entry_count = self.states.iter().filter(|state| state.has_failed()).count();
        failed_entry_count + self.hooks.iter().filter(|hook| hook.error.is_some()).count()
    }
}

/// Builds the `--json` output of a run that was aborted before it changed anything.
pub fn build_aborted_report(problem: &Problem, mode: RunMode) -> Value {
    json!({ "changed": false, "failed": 1, "dry_run": mode.is_dry_run(), "error": problem })
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("changed", &self.has_changes())?;
        map.serialize_entry("failed", &self.failure_count())?;
        map.serialize_entry("dry_run", &self.mode.is_dry_run())?;
        for kind in ResourceKind::DOCUMENT_KINDS {
            let states = self.states.iter().filter(|state| state.entry.kind == kind);
            let entries: BTreeMap<_, _> = states.map(|state| (&state.entry.name, EntryView::new(state))).collect();
            map.serialize_entry(kind.document_key(), &entries)?;
        }
        map.serialize_entry("on_change", &self.hooks)?;
        map.end()
    }
}

#[derive(Serialize)]
struct EntryView<'a> {
    changed: bool,
    #[serde(flatten)]
    response: Option<&'a EntryResponse>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    files: BTreeMap<FileRole, FileView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Problem>,
}

#[derive(Serialize)]
struct FileView<'a> {
    path: String,
    changed: bool,
    #[serde(flatten)]
    change: &'a FileChange,
}

impl<'a> EntryView<'a> {
    fn new(state: &'a EntryState) -> Self {
        let files = state.files.iter().filter_map(|file| {
            let change = file.change.as_ref()?;
            Some((file.role, FileView { path: file.target.to_string(), changed: change.changes_anything(), change }))
        });
        Self {
            changed: state.has_changes(),
            response: state.response.as_ref(),
            files: files.collect(),
            error: state.error.as_ref(),
        }
    }
}
