//! Converges files in two phases: all new content is written to temporary files and synced, then moved into place.

use std::collections::HashMap;
use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, renameat};
use nix::sys::stat::Mode;
use nix::unistd::linkat;

use super::compare::compare_file;
use super::directories::{Directories, ExistingFile, NOFOLLOW_FLAGS};
use super::sidecar::{PendingMarker, get_temporary_name};
use super::sync::UnsyncedChanges;
use crate::cli::apply::document::{Entry, FileRole};
use crate::cli::apply::entry_state::EntryState;
use crate::cli::apply::managed_file::{DesiredContent, FileChange, FileTarget, ManagedFile};
use crate::cli::apply::progress::Progress;

/// Records the changes that [`write_files`] would apply.
pub fn plan_files(states: &mut [EntryState], directories: &Directories) {
    let mut content_by_path = HashMap::new();
    for state in states {
        state.run_local_step(|state| {
            for file in &mut state.files {
                let Some(content) = &file.content else { continue };
                if let DesiredContent::Bytes(_) = content {
                    let first_content = content_by_path.entry(file.target.path()).or_insert_with(|| content.clone());
                    ensure_same_content(first_content, content, &file.target)?;
                }
                file.change = Some(compare_file(directories.read_file(&file.target)?.as_ref(), &file.target, content)?);
            }
            Ok(())
        });
    }
}

/// Converges the files whose role matches `role_filter`. If one file of an entry cannot be staged, none of that entry's
/// files is replaced.
pub fn write_files(
    states: &mut [EntryState],
    directories: &Directories,
    role_filter: fn(FileRole) -> bool,
    progress: &Progress,
) {
    let mut batch = WriteBatch { directories, staged_files: HashMap::new(), unsynced: UnsyncedChanges::default() };
    progress.start_step("Writing files", states.len());
    for state in states.iter_mut() {
        state.run_local_step(|state| {
            state.files.iter().filter(|file| role_filter(file.role)).try_for_each(|file| batch.stage_file(file))
        });
        progress.advance(1);
    }
    // Failed entries get markers too, because another entry may replace a file that they share.
    for state in states.iter_mut().filter(|state| !state.entry.on_change.is_empty()) {
        let result = state.files.iter().try_for_each(|file| batch.create_marker(&state.entry, &file.target));
        state.run_local_step(|_| result);
    }
    batch.sync_changes(states);
    for state in states.iter_mut() {
        state.run_local_step(|state| state.files.iter_mut().try_for_each(|file| batch.commit_file(file)));
    }
    batch.sync_changes(states);
}

/// Dropping it removes the temporary files that were not committed.
struct WriteBatch<'a> {
    directories: &'a Directories,
    /// One for each path, however many entries name it.
    staged_files: HashMap<PathBuf, StagedFile>,
    unsynced: UnsyncedChanges,
}

struct StagedFile {
    target: FileTarget,
    content: DesiredContent,
    change: FileChange,
    has_temporary_file: bool,
}

impl WriteBatch<'_> {
    /// Writes new content to a temporary file. If only attributes differ, sets them on the existing file immediately.
    fn stage_file(&mut self, file: &ManagedFile) -> anyhow::Result<()> {
        let (target, Some(content)) = (&file.target, &file.content) else { return Ok(()) };
        if let Some(staged) = self.staged_files.get(&target.path()) {
            return ensure_same_content(&staged.content, content, target);
        }
        let existing = self.directories.read_file(target)?;
        let change = compare_file(existing.as_ref(), target, content)?;
        match (content, &existing) {
            (DesiredContent::Bytes(bytes), _) if change.changes_content() => {
                self.write_temporary_file(target, bytes, existing.as_ref())
                    .inspect_err(|_| self.directories.remove_temporary_file(target))
                    .with_context(|| format!("cannot write {target}"))?;
                self.unsynced.add_file(&target.directory, get_temporary_name(target));
            }
            _ if change.changes_content() => bail!("{target} was removed during the run: apply again"),
            (_, Some(existing)) if change.changes_anything() => {
                set_attributes(&existing.file, target).with_context(|| format!("cannot update {target}"))?;
            }
            _ => {}
        }
        let has_temporary_file = change.changes_content();
        let staged = StagedFile { target: target.clone(), content: content.clone(), change, has_temporary_file };
        self.staged_files.insert(target.path(), staged);
        Ok(())
    }

    fn write_temporary_file(
        &self,
        target: &FileTarget,
        bytes: &[u8],
        existing: Option<&ExistingFile>,
    ) -> anyhow::Result<()> {
        let mut file =
            create_private_file(self.directories.get_handle(&target.directory)?, &get_temporary_name(target))?;
        file.write_all(bytes)?;
        // If the document specifies no owner or group, preserve the existing one where this user is permitted to.
        if let Some(existing) = existing {
            let _ = fchown(&file, None, target.gid.is_none().then(|| existing.metadata.gid()));
            let _ = fchown(&file, target.uid.is_none().then(|| existing.metadata.uid()), None);
        }
        set_attributes(&file, target)
    }

    /// Creates the marker of `entry` for `target`, if the content of `target` is about to change.
    fn create_marker(&self, entry: &Entry, target: &FileTarget) -> anyhow::Result<()> {
        if self.staged_files.get(&target.path()).is_some_and(|staged| staged.has_temporary_file) {
            let marker = PendingMarker::new(entry, target);
            match create_private_file(self.directories.get_handle(&target.directory)?, &marker.name) {
                Ok(_) | Err(Errno::EEXIST) => {}
                Err(error) => bail!("cannot create the on_change marker for {target}: {error}"),
            }
        }
        Ok(())
    }

    fn commit_file(&mut self, file: &mut ManagedFile) -> anyhow::Result<()> {
        let target = &file.target;
        let Some(staged) = self.staged_files.get_mut(&target.path()) else { return Ok(()) };
        if staged.has_temporary_file {
            let directory = self.directories.get_handle(&target.directory)?;
            let temporary_name = get_temporary_name(target);
            let result = match file.role {
                // Unlike `renameat`, `linkat` fails if another process has created the key file since it was checked.
                FileRole::Key => linkat(directory, &*temporary_name, directory, &*target.name, AtFlags::empty())
                    .map(|()| self.directories.remove_temporary_file(target)),
                _ => renameat(directory, &*temporary_name, directory, &*target.name),
            };
            result.with_context(|| format!("cannot move the temporary file to {target}"))?;
            staged.has_temporary_file = false;
            self.unsynced.add_directory(&target.directory);
        }
        file.change = Some(staged.change.clone());
        Ok(())
    }

    /// If the sync fails, so does every entry that has a file with new content.
    fn sync_changes(&mut self, states: &mut [EntryState]) {
        let Err(error) = std::mem::take(&mut self.unsynced).sync_all(self.directories) else { return };
        let has_new_content = |file: &ManagedFile| {
            self.staged_files.get(&file.target.path()).is_some_and(|staged| staged.change.changes_content())
        };
        for state in states.iter_mut().filter(|state| state.files.iter().any(has_new_content)) {
            state.run_local_step(|_| bail!("{error:#}"));
        }
    }
}

impl Drop for WriteBatch<'_> {
    fn drop(&mut self) {
        for staged in self.staged_files.values().filter(|staged| staged.has_temporary_file) {
            self.directories.remove_temporary_file(&staged.target);
        }
    }
}

fn ensure_same_content(first: &DesiredContent, second: &DesiredContent, target: &FileTarget) -> anyhow::Result<()> {
    ensure!(first == second, "another entry writes other content to {target}: give each its own path");
    Ok(())
}

/// Creates a file with mode 0600. Fails with `EEXIST` if `name` exists.
fn create_private_file(directory: &File, name: &str) -> nix::Result<File> {
    let flags = NOFOLLOW_FLAGS | OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL;
    openat(directory, name, flags, Mode::S_IRUSR | Mode::S_IWUSR).map(File::from)
}

fn set_attributes(file: &File, target: &FileTarget) -> anyhow::Result<()> {
    let current = file.metadata()?;
    let set_mode = |mode| file.set_permissions(Permissions::from_mode(mode)).context("cannot set its mode");
    let new_uid = target.uid.filter(|uid| *uid != current.uid());
    let new_gid = target.gid.filter(|gid| *gid != current.gid());
    if new_uid.is_some() || new_gid.is_some() {
        // Restrict the mode first, so that neither the old nor the new group briefly has the other's permissions.
        set_mode(current.mode() & target.mode)?;
        fchown(file, new_uid, new_gid)
            .context("cannot set its owner or group, which requires root or membership of the group")?;
    }
    set_mode(target.mode)
}
