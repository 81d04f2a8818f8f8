//! Compares a file on disk with its desired content and attributes.

use std::os::unix::fs::MetadataExt;

use anyhow::{Context, ensure};
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::{AccessFlags, Group, User, faccessat};

use super::directories::ExistingFile;
use crate::cli::apply::managed_file::{ContentChange, DesiredContent, FileChange, FileTarget};
use crate::spec::{Change, Digest};

/// Fails if the change would overwrite a private key or write to a directory that is not writable. Those checks are
/// here so that a dry run reports them too.
pub fn compare_file(
    existing: Option<&ExistingFile>,
    target: &FileTarget,
    desired: &DesiredContent,
) -> anyhow::Result<FileChange> {
    let content = match (existing, desired) {
        (None, _) => ContentChange::Created,
        (Some(existing), DesiredContent::ExistingKey(digest)) => {
            ensure!(Digest::of(&existing.bytes) == *digest, "{target} was replaced during the run: apply again");
            ContentChange::Unchanged
        }
        (Some(existing), DesiredContent::Bytes(bytes)) if **existing.bytes == **bytes => ContentChange::Unchanged,
        (Some(_), DesiredContent::Unknown) => ContentChange::Unknown,
        (Some(_), DesiredContent::Bytes(_) | DesiredContent::NotYetGenerated) => ContentChange::Replaced,
    };
    let change = FileChange { content, diff: compare_attributes(existing, target) };
    if change.changes_content() {
        ensure!(
            !existing.is_some_and(|existing| String::from_utf8_lossy(&existing.bytes).contains("PRIVATE KEY--")),
            "{target} contains a private key, which is never overwritten: check the path, or move the file"
        );
        if let Some(directory) = target.directory.ancestors().find(|directory| directory.exists()) {
            faccessat(AT_FDCWD, directory, AccessFlags::W_OK, AtFlags::AT_EACCESS)
                .with_context(|| format!("cannot write {target}, because {} is not writable", directory.display()))?;
        }
    }
    Ok(change)
}

fn compare_attributes(existing: Option<&ExistingFile>, target: &FileTarget) -> Vec<Change> {
    let metadata = existing.map(|existing| &existing.metadata);
    let compare = |field: &str, current: Option<u32>, desired: Option<u32>, format: fn(u32) -> String| {
        let desired = desired.filter(|desired| Some(*desired) != current)?;
        Some(Change { field: field.into(), before: current.map(format).into(), after: format(desired).into() })
    };
    let current_mode = metadata.map(|metadata| metadata.mode() & 0o7777);
    let changes = [
        compare("owner", metadata.map(MetadataExt::uid), target.uid, format_user),
        compare("group", metadata.map(MetadataExt::gid), target.gid, format_group),
        compare("mode", current_mode, Some(target.mode), |mode| format!("{mode:04o}")),
    ];
    changes.into_iter().flatten().collect()
}

fn format_user(uid: u32) -> String {
    User::from_uid(uid.into()).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}

fn format_group(gid: u32) -> String {
    Group::from_gid(gid.into()).ok().flatten().map_or_else(|| gid.to_string(), |group| group.name)
}
