//! Atomic and durable file writes. Files have mode 0600 by default, because most of them contain a secret.

use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::NamedTempFile;

/// A synced temporary file in the directory of its destination `path`.
pub struct AtomicFile {
    file: NamedTempFile,
    path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CreateOutcome {
    Created,
    AlreadyExists,
}

impl AtomicFile {
    /// Also creates missing parent directories, with mode 0700.
    pub fn new(path: &Path, content: &[u8]) -> anyhow::Result<Self> {
        let write_temporary_file = || {
            DirBuilder::new().recursive(true).mode(0o700).create(get_parent_directory(path))?;
            let mut file = NamedTempFile::new_in(get_parent_directory(path))?;
            file.write_all(content)?;
            file.as_file().sync_all().map(|()| file)
        };
        let file = write_temporary_file().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { file, path: path.into() })
    }

    pub fn set_world_readable(self) -> anyhow::Result<Self> {
        self.as_file().set_permissions(Permissions::from_mode(0o644))?;
        Ok(self)
    }

    pub fn copy_owner_and_mode(self, source: &Metadata) -> anyhow::Result<Self> {
        fchown(self.as_file(), Some(source.uid()), Some(source.gid()))?;
        self.as_file().set_permissions(source.permissions())?;
        self.as_file().sync_all()?;
        Ok(self)
    }

    /// For streaming content that is too large for memory. The caller must sync the file after writing to it.
    pub fn as_file(&self) -> &File {
        self.file.as_file()
    }

    /// Moves the file to its destination, replacing any existing file.
    pub fn persist(self) -> anyhow::Result<()> {
        self.file.persist(&self.path).with_context(|| format!("cannot write {}", self.path.display()))?;
        sync_parent_directory(&self.path)
    }

    pub fn persist_if_missing(self) -> anyhow::Result<CreateOutcome> {
        match self.file.persist_noclobber(&self.path) {
            Ok(_) => sync_parent_directory(&self.path).map(|()| CreateOutcome::Created),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(CreateOutcome::AlreadyExists),
            Err(failure) => Err(failure.error).with_context(|| format!("cannot write {}", self.path.display())),
        }
    }
}

pub fn create_file_if_missing(path: &Path, content: &[u8]) -> anyhow::Result<CreateOutcome> {
    // Check before creating a temporary file, because an existing file may be in a read-only directory.
    if path.exists() { Ok(CreateOutcome::AlreadyExists) } else { AtomicFile::new(path, content)?.persist_if_missing() }
}

fn sync_parent_directory(path: &Path) -> anyhow::Result<()> {
    File::open(get_parent_directory(path))
        .and_then(|directory| directory.sync_all())
        .with_context(|| format!("cannot sync {}", path.display()))
}

fn get_parent_directory(path: &Path) -> &Path {
    path.parent().filter(|directory| !directory.is_empty()).unwrap_or(Path::new("."))
}
