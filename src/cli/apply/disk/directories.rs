//! Opens, creates and locks the directories of a run, and accesses the files in them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{File, Metadata, TryLockError};
use std::io::{self, Read};
use std::os::{fd::OwnedFd, unix::fs::MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use nix::errno::Errno;
use nix::fcntl::{self, AtFlags, OFlag, openat};
use nix::sys::{
    resource::{Resource, getrlimit, setrlimit},
    stat::{Mode, SFlag, fstatat, mkdirat, umask},
};
use nix::unistd::{UnlinkatFlags, unlinkat};
use zeroize::Zeroizing;

use super::sidecar::{PendingMarker, get_temporary_name};
use crate::cli::apply::{entry_state::EntryState, managed_file::FileTarget, progress::Progress};
use crate::cli::terminal::escape_text;

const LOCK_TIMEOUT: Duration = Duration::from_secs(600);
const LOCK_NOTICE_DELAY: Duration = Duration::from_secs(1);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Larger than any key, chain or revocation list.
const MAX_FILE_BYTES: u64 = 256 << 20;
/// File descriptors reserved for connections and for the files being read or written.
const RESERVED_DESCRIPTORS: u64 = 256;
pub const NOFOLLOW_FLAGS: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_CLOEXEC);
/// `O_PATH` can traverse a directory that has search permission but no read permission.
#[cfg(target_os = "linux")]
const TRAVERSE_FLAG: OFlag = OFlag::O_PATH;
#[cfg(not(target_os = "linux"))]
const TRAVERSE_FLAG: OFlag = OFlag::O_RDONLY;

/// The open directories of a run. Dropping it releases their locks.
#[derive(Default)]
pub struct Directories {
    /// Contains only the directories that exist.
    handles: HashMap<Arc<Path>, File>,
    /// The directories in which this run created a subdirectory. They must be synced together with it.
    pub(super) modified_parents: BTreeSet<PathBuf>,
}

pub struct ExistingFile {
    pub(super) file: File,
    pub(super) metadata: Metadata,
    pub bytes: Zeroizing<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq)]
enum MissingDirectory {
    Skip,
    Create,
}

impl Directories {
    /// Opens the existing directories of `states`, without modifying the file system.
    pub fn open(states: &mut [EntryState]) -> Self {
        let paths: BTreeSet<_> =
            states.iter().flat_map(|state| &state.files).map(|file| &file.target.directory).collect();
        raise_descriptor_limit(paths.len() as u64 + RESERVED_DESCRIPTORS);
        let mut directories = Self::default();
        directories.open_all(states, MissingDirectory::Skip);
        directories
    }

    /// Creates the missing directories, locks all of them, and removes the temporary files that a crash left behind.
    pub async fn lock_directories(&mut self, states: &mut [EntryState], progress: &Progress) {
        self.open_all(states, MissingDirectory::Create);
        // All runs lock in order of device and inode, which prevents deadlocks.
        let mut aliases_by_inode: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (path, handle) in &self.handles {
            let inode = handle.metadata().map(|metadata| (metadata.dev(), metadata.ino())).ok();
            aliases_by_inode.entry(inode).or_default().push((path, handle));
        }
        let started_at = Instant::now();
        let mut lock_errors = HashMap::new();
        for aliases in aliases_by_inode.values() {
            let Some((path, handle)) = aliases.first() else { continue };
            if let Err(error) = lock_directory(path, handle, started_at, progress).await {
                lock_errors.extend(aliases.iter().map(|(path, _)| (*path, error.to_string())));
            }
        }
        for state in states {
            state.run_local_step(|state| {
                for file in &state.files {
                    if let Some(error) = lock_errors.get(&file.target.directory) {
                        bail!("cannot lock the directory of {}: {error}", file.target);
                    }
                    self.remove_temporary_file(&file.target);
                }
                Ok(())
            });
        }
    }

    /// Returns `None` if the file or its directory does not exist.
    pub fn read_file(&self, target: &FileTarget) -> anyhow::Result<Option<ExistingFile>> {
        let Some(directory) = self.handles.get(&target.directory) else { return Ok(None) };
        read_regular_file(directory, &target.name).with_context(|| format!("cannot read {target}"))
    }

    /// Any error other than `ENOENT` counts as an existing marker, so that a pending command is never skipped.
    pub fn has_marker(&self, marker: &PendingMarker) -> bool {
        self.handles.get(&marker.directory).is_some_and(|directory| {
            fstatat(directory, marker.name.as_str(), AtFlags::AT_SYMLINK_NOFOLLOW).err() != Some(Errno::ENOENT)
        })
    }

    /// The removal is not synced. After a power failure the command may run once more, which is harmless.
    pub fn remove_marker(&self, marker: &PendingMarker) -> anyhow::Result<()> {
        unlinkat(self.get_handle(&marker.directory)?, marker.name.as_str(), UnlinkatFlags::NoRemoveDir)
            .with_context(|| format!("cannot remove {}", marker.directory.join(&marker.name).display()))
    }

    /// Ignores errors: the file usually does not exist, and if it cannot be removed, creating it later fails.
    pub(super) fn remove_temporary_file(&self, target: &FileTarget) {
        if let Ok(directory) = self.get_handle(&target.directory) {
            let _ = unlinkat(directory, get_temporary_name(target).as_str(), UnlinkatFlags::NoRemoveDir);
        }
    }

    pub(super) fn get_handle(&self, path: &Path) -> anyhow::Result<&File> {
        self.handles.get(path).with_context(|| format!("the directory {} is not open", path.display()))
    }

    fn open_all(&mut self, states: &mut [EntryState], missing: MissingDirectory) {
        for state in states {
            state.run_local_step(|state| {
                state.files.iter().try_for_each(|file| self.open_directory(&file.target.directory, missing))
            });
        }
    }

    fn open_directory(&mut self, path: &Arc<Path>, missing: MissingDirectory) -> anyhow::Result<()> {
        if !self.handles.contains_key(path) {
            match (self.open_by_components(path, missing), missing) {
                (Ok(handle), _) => drop(self.handles.insert(path.clone(), handle)),
                (Err(error), MissingDirectory::Skip) if error.kind() == io::ErrorKind::NotFound => {}
                (Err(error), MissingDirectory::Skip) => bail!("cannot open the directory {}: {error}", path.display()),
                (Err(error), MissingDirectory::Create) => {
                    bail!("cannot create the directory {}: {error}", path.display())
                }
            }
        }
        Ok(())
    }

    /// Opens the absolute `path` one component at a time, and fails if any component is a symbolic link.
    fn open_by_components(&mut self, path: &Path, missing: MissingDirectory) -> io::Result<File> {
        let flags = NOFOLLOW_FLAGS | OFlag::O_DIRECTORY;
        let mut current = fcntl::open("/", flags | TRAVERSE_FLAG, Mode::empty())?;
        let mut current_path = PathBuf::from("/");
        for name in path.iter().skip(1) {
            let mut child = openat(&current, name, flags | TRAVERSE_FLAG, Mode::empty());
            if missing == MissingDirectory::Create && child.as_ref().is_err_and(|error| *error == Errno::ENOENT) {
                create_directory(&current, name)?;
                self.modified_parents.insert(current_path.clone());
                child = openat(&current, name, flags | TRAVERSE_FLAG, Mode::empty());
            }
            current = child?;
            current_path.push(name);
        }
        Ok(openat(&current, ".", flags, Mode::empty())?.into())
    }
}

/// Uses mode 0755 regardless of the umask, because the modes of the files control access. It changes the umask
/// temporarily, because a crash could occur before a separate `chmod`.
fn create_directory(parent: &OwnedFd, name: &OsStr) -> nix::Result<()> {
    let previous_umask = umask(Mode::S_IWGRP | Mode::S_IWOTH);
    let result = mkdirat(parent, name, Mode::from_bits_truncate(0o755));
    umask(previous_umask);
    // A concurrent run may have created it first.
    if result == Err(Errno::EEXIST) { Ok(()) } else { result }
}

fn read_regular_file(directory: &File, name: &OsStr) -> anyhow::Result<Option<ExistingFile>> {
    // Check the type first, because opening a device or a FIFO can have side effects.
    let file_type = match fstatat(directory, name, AtFlags::AT_SYMLINK_NOFOLLOW) {
        Err(Errno::ENOENT) => return Ok(None),
        stat => SFlag::from_bits_truncate(stat?.st_mode) & SFlag::S_IFMT,
    };
    ensure!(file_type == SFlag::S_IFREG, "it is not a regular file");
    let file = File::from(openat(directory, name, NOFOLLOW_FLAGS | OFlag::O_NONBLOCK, Mode::empty())?);
    let metadata = file.metadata()?;
    ensure!(metadata.is_file() && metadata.len() <= MAX_FILE_BYTES, "it is too large to be a key or a certificate");
    let mut bytes = Zeroizing::new(Vec::with_capacity(metadata.len() as usize + 1));
    (&file).take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(Some(ExistingFile { file, metadata, bytes }))
}

async fn lock_directory(path: &Path, handle: &File, started_at: Instant, progress: &Progress) -> anyhow::Result<()> {
    let mut printed_notice = false;
    loop {
        match handle.try_lock() {
            Err(TryLockError::WouldBlock) => {}
            result => return Ok(result?),
        }
        ensure!(started_at.elapsed() < LOCK_TIMEOUT, "timed out waiting for another process; `lslocks` identifies it");
        if !printed_notice && started_at.elapsed() > LOCK_NOTICE_DELAY {
            progress.print_stderr(&format!("Waiting for another run in {}", escape_text(&path.to_string_lossy())));
            printed_notice = true;
        }
        tokio::time::sleep(LOCK_POLL_INTERVAL).await;
    }
}

/// Ignores errors: if the limit cannot be raised, each directory that exceeds it fails to open with its own error.
fn raise_descriptor_limit(descriptor_count: u64) {
    if let Ok((soft_limit, hard_limit)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft_limit < descriptor_count
    {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, descriptor_count.min(hard_limit), hard_limit);
    }
}
