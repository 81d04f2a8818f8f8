//! A file that `apply` manages: its location, its desired content and attributes, and how it changed.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;

use super::document::FileRole;
use crate::spec::{Change, Digest};

pub struct ManagedFile {
    pub role: FileRole,
    pub target: FileTarget,
    /// `None` until the key has been loaded or the server has responded.
    pub content: Option<DesiredContent>,
    /// The change that was applied, or in a dry run the planned change.
    pub change: Option<FileChange>,
}

/// A file's location, with symbolic links resolved, and its desired attributes.
#[derive(Clone, PartialEq, Eq)]
pub struct FileTarget {
    pub directory: Arc<Path>,
    pub name: OsString,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: u32,
}

#[derive(Clone, PartialEq, Eq)]
pub enum DesiredContent {
    Bytes(Bytes),
    /// A key file that already exists, with the digest that it had when it was read.
    ExistingKey(Digest),
    /// Only while planning: the content has not been generated yet, so it differs from any existing content.
    NotYetGenerated,
    /// Only while planning: the content may or may not differ from the existing content.
    Unknown,
}

#[derive(Clone, Serialize)]
pub struct FileChange {
    pub content: ContentChange,
    /// The changes to `owner`, `group` and `mode`.
    pub diff: Vec<Change>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ContentChange {
    Created,
    Replaced,
    Unchanged,
    /// Only in a dry run.
    Unknown,
}

impl FileTarget {
    pub fn path(&self) -> PathBuf {
        self.directory.join(&self.name)
    }
}

impl fmt::Display for FileTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

impl FileChange {
    pub fn changes_content(&self) -> bool {
        self.content != ContentChange::Unchanged
    }

    pub fn changes_anything(&self) -> bool {
        self.changes_content() || !self.diff.is_empty()
    }
}
