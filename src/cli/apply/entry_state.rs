//! The state of one document entry during a run. A failed entry skips the remaining steps and blocks no other entry.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::{Entry, FileRole, FileSpec};
use super::managed_file::{FileChange, ManagedFile};
use crate::cli::client::Problem;
use crate::spec::{Action, Change, Name, Reason};

pub struct EntryState {
    pub entry: Entry,
    pub files: Vec<ManagedFile>,
    /// The server's response to the dry run, later replaced by its response to the real request.
    pub response: Option<EntryResponse>,
    /// The issuer of the entry's certificate, if it is known. It is also set if the server rejected the entry.
    pub issuer: Option<Name>,
    pub error: Option<Problem>,
    /// The server's rejection of this entry, kept out of `error` while its issuer files are still being updated.
    pub deferred_rejection: Option<Problem>,
}

#[derive(Serialize, Deserialize)]
pub struct EntryResponse {
    pub action: Action,
    pub reasons: Vec<String>,
    pub diff: Vec<Change>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub status: Value,
}

pub struct ChangedFile<'a> {
    pub file: &'a ManagedFile,
    pub change: &'a FileChange,
}

impl EntryState {
    pub fn new(entry: Entry) -> Self {
        Self { entry, files: Vec::new(), response: None, issuer: None, error: None, deferred_rejection: None }
    }

    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    /// Runs `step` unless the entry has already failed, and records its error as a `file_error`.
    pub fn run_local_step(&mut self, step: impl FnOnce(&mut Self) -> anyhow::Result<()>) {
        if !self.has_failed()
            && let Err(error) = step(self)
        {
            self.error = Some(Problem::new(Problem::FILE_ERROR, format!("{error:#}")));
        }
    }

    pub fn record_response(&mut self, result: Result<EntryResponse, Problem>) {
        if let Ok(response) = &result
            && self.entry.kind.is_certificate()
        {
            self.issuer = if response.status.is_null() { self.entry.infer_issuer() } else { response.find_issuer() };
        }
        (self.response, self.error) = match result {
            Ok(response) => (Some(response), None),
            Err(problem) => (None, Some(problem)),
        };
    }

    /// Lets a rejected entry continue with only its `ca`, `crl` and `krl` files, because a host whose certificate is
    /// rejected must still receive new roots and revocation lists.
    pub fn defer_rejection(&mut self) {
        let is_available =
            |spec: &FileSpec| spec.role.is_issuer_file() && (spec.issuer.is_some() || self.issuer.is_some());
        if self.has_failed() && self.entry.files.iter().any(is_available) {
            self.entry.files.retain(is_available);
            self.files.retain(|file| self.entry.files.iter().any(|spec| spec.role == file.role));
            self.deferred_rejection = self.error.take();
        }
    }

    pub fn restore_rejection(&mut self) {
        self.error = self.deferred_rejection.take().or(self.error.take());
    }

    pub fn key_file_mut(&mut self) -> Option<&mut ManagedFile> {
        self.files.iter_mut().find(|file| file.role == FileRole::Key)
    }

    pub fn changed_files(&self) -> impl Iterator<Item = ChangedFile<'_>> {
        self.files.iter().filter_map(|file| {
            let change = file.change.as_ref().filter(|change| change.changes_anything())?;
            Some(ChangedFile { file, change })
        })
    }

    pub fn has_changes(&self) -> bool {
        self.action().is_some_and(|action| action != Action::Unchanged) || self.changed_files().next().is_some()
    }

    pub fn action(&self) -> Option<Action> {
        self.response.as_ref().map(|response| response.action)
    }
}

impl EntryResponse {
    /// Returns the string at the JSON pointer `pointer` in `status`.
    pub fn get_status_str(&self, pointer: &str) -> Option<&str> {
        self.status.pointer(pointer)?.as_str()
    }

    /// In a dry run, `status` describes the stored certificate, so a planned change of issuer takes precedence.
    fn find_issuer(&self) -> Option<Name> {
        let change = self.diff.iter().find(|change| change.field == "issuer");
        change.map_or(self.get_status_str("/normalized/issuer"), |change| change.after.as_str())?.parse().ok()
    }

    pub fn is_new_certificate(&self) -> bool {
        matches!(self.action, Action::Created | Action::Reissued)
    }

    pub fn may_change_chain(&self) -> bool {
        self.action == Action::Created
            || self.reasons.iter().any(|reason| reason == Reason::IssuerChanged.as_str())
            || self.diff.iter().any(|change| ["issuer", "certificate", "chain"].contains(&&*change.field))
    }
}
