//! Resolves the paths in a document to canonical paths, and its user and group names to ids.

use std::collections::{HashMap, hash_map};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, ensure};
use nix::unistd::{Group, User, geteuid};

use crate::cli::apply::{
    document::{Account, FileSpec},
    entry_state::EntryState,
    managed_file::{FileTarget, ManagedFile},
};
use crate::spec::{FieldErrors, ValidationError};

const MAX_SYMLINK_COUNT: u32 = 40;

/// Fills in the `files` of each entry. Relative paths are resolved against `base_directory`.
pub fn resolve_targets(states: &mut [EntryState], base_directory: &Path) -> Result<(), ValidationError> {
    let mut resolver = TargetResolver::default();
    for state in states.iter_mut() {
        state.run_local_step(|state| {
            let files = state.entry.files.iter().map(|spec| resolver.resolve_file(spec, base_directory));
            state.files = files.collect::<Result<_, _>>()?;
            Ok(())
        });
    }
    FieldErrors::collect(|errors| {
        check_path_conflicts(states, errors);
        Some(())
    })
}

/// Entries may share a key or an issuer's file only with the same role and attributes. Otherwise runs never converge.
fn check_path_conflicts(states: &[EntryState], errors: &FieldErrors) {
    let format_field =
        |state: &EntryState, file: &ManagedFile| format!("{}.files.{}", state.entry.field_path(), file.role);
    let mut first_use_by_path = HashMap::new();
    for (state, file) in states.iter().flat_map(|state| state.files.iter().map(move |file| (state, file))) {
        let (first_state, first_file) = match first_use_by_path.entry((&file.target.directory, &file.target.name)) {
            hash_map::Entry::Occupied(occupied) => *occupied.get(),
            hash_map::Entry::Vacant(vacant) => {
                vacant.insert((state, file));
                continue;
            }
        };
        let hint = if file.role.contains_leaf()
            || file.role != first_file.role
            || state.entry.kind != first_state.entry.kind
        {
            "give each its own path"
        } else if file.target != first_file.target {
            "set the same owner, group and mode for both"
        } else {
            continue;
        };
        let message = format!("is {}, and so is {}: {hint}", file.target, format_field(first_state, first_file));
        errors.add(format_field(state, file), message);
    }
}

/// Caches its lookups, because thousands of files typically share a few directories and owners.
#[derive(Default)]
struct TargetResolver {
    directories: HashMap<PathBuf, Arc<Path>>,
    uids: HashMap<String, u32>,
    gids: HashMap<String, u32>,
}

struct CanonicalPath {
    directory: Arc<Path>,
    name: OsString,
}

impl TargetResolver {
    fn resolve_file(&mut self, spec: &FileSpec, base_directory: &Path) -> anyhow::Result<ManagedFile> {
        let path = path::absolute(base_directory.join(&spec.path))?;
        let CanonicalPath { directory, name } =
            self.canonicalize_path(&path).with_context(|| format!("cannot resolve {}", path.display()))?;
        let look_up_uid = |name: &str| Ok(User::from_name(name)?.map(|user| user.uid.into()));
        let look_up_gid = |name: &str| Ok(Group::from_name(name)?.map(|group| group.gid.into()));
        let uid =
            spec.owner.as_ref().map(|owner| resolve_id(owner, "user", &mut self.uids, look_up_uid)).transpose()?;
        let gid =
            spec.group.as_ref().map(|group| resolve_id(group, "group", &mut self.gids, look_up_gid)).transpose()?;
        let target = FileTarget { directory, name, uid, gid, mode: spec.mode };
        Ok(ManagedFile { role: spec.role, target, content: None, change: None })
    }

    fn canonicalize_path(&mut self, path: &Path) -> anyhow::Result<CanonicalPath> {
        let (parent, name) = path.parent().zip(path.file_name()).context("it is a directory")?;
        let parent = match self.directories.entry(parent.into()) {
            hash_map::Entry::Occupied(occupied) => occupied.into_mut(),
            hash_map::Entry::Vacant(vacant) => vacant.insert(follow_symlinks("/".into(), parent, &mut 0)?.into()),
        };
        let resolved = follow_symlinks(parent.to_path_buf(), Path::new(name), &mut 0)?;
        let (directory, name) = resolved.parent().zip(resolved.file_name()).context("it is a directory")?;
        let directory = if directory == &**parent { parent.clone() } else { directory.into() };
        Ok(CanonicalPath { directory, name: name.into() })
    }
}

/// Resolves `path` relative to `resolved`, which contains no symbolic links. Missing components are kept unchanged.
fn follow_symlinks(mut resolved: PathBuf, path: &Path, symlink_count: &mut u32) -> anyhow::Result<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => continue,
            Component::ParentDir => {
                resolved.pop();
                continue;
            }
            other => resolved.push(other),
        }
        let symlink = match fs::symlink_metadata(&resolved) {
            Ok(metadata) if metadata.is_symlink() => metadata,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => continue,
        };
        ensure!(
            [0, geteuid().as_raw()].contains(&symlink.uid()),
            "{} is another user's symbolic link and is not followed: use the path that it points to",
            resolved.display()
        );
        *symlink_count += 1;
        ensure!(*symlink_count <= MAX_SYMLINK_COUNT, "its symbolic links form a loop");
        let destination = fs::read_link(&resolved)?;
        resolved.pop();
        resolved = follow_symlinks(resolved, &destination, symlink_count)?;
    }
    Ok(resolved)
}

fn resolve_id(
    account: &Account,
    account_type: &str,
    cache: &mut HashMap<String, u32>,
    look_up_id: impl Fn(&str) -> nix::Result<Option<u32>>,
) -> anyhow::Result<u32> {
    let name = match account {
        Account::Id(id) => return Ok(*id),
        Account::Name(name) => name,
    };
    if let Some(id) = cache.get(name) {
        return Ok(*id);
    }
    let id = look_up_id(name)
        .with_context(|| format!("cannot look up the {account_type} `{name}`"))?
        .with_context(|| format!("this host has no {account_type} `{name}`"))?;
    cache.insert(name.clone(), id);
    Ok(id)
}
