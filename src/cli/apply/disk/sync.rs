//! Syncs a batch of changes to disk, so that they survive a power failure.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use nix::{fcntl::openat, sys::stat::Mode};

use super::directories::{Directories, NOFOLLOW_FLAGS};

/// Up to this many `fsync` calls are faster than one `syncfs`, which waits for all dirty data on the file system.
const MAX_FSYNC_COUNT: usize = 32;

/// The directories whose entries changed, each with the names of its files whose content changed.
#[derive(Default)]
pub struct UnsyncedChanges(BTreeMap<Arc<Path>, Vec<String>>);

#[derive(PartialEq)]
enum SyncfsOutcome {
    Synced,
    Unsupported,
}

impl UnsyncedChanges {
    pub fn add_directory(&mut self, directory: &Arc<Path>) {
        self.0.entry(directory.clone()).or_default();
    }

    pub fn add_file(&mut self, directory: &Arc<Path>, file_name: String) {
        self.0.entry(directory.clone()).or_default().push(file_name);
    }

    pub fn sync_all(self, directories: &Directories) -> anyhow::Result<()> {
        let prefer_syncfs = self.0.values().map(|file_names| 1 + file_names.len()).sum::<usize>() > MAX_FSYNC_COUNT;
        let mut synced_devices = BTreeSet::new();
        let mut sync_directory = |directory: &File, file_names: &[String]| -> anyhow::Result<()> {
            let device = directory.metadata()?.dev();
            if synced_devices.contains(&device)
                || (prefer_syncfs && sync_file_system(directory)? == SyncfsOutcome::Synced)
            {
                synced_devices.insert(device);
                return Ok(());
            }
            for name in file_names {
                File::from(openat(directory, name.as_str(), NOFOLLOW_FLAGS, Mode::empty())?).sync_all()?;
            }
            Ok(directory.sync_all()?)
        };
        let format_error = |path: &Path| format!("cannot sync {} to disk", path.display());
        for (path, file_names) in &self.0 {
            sync_directory(directories.get_handle(path)?, file_names).with_context(|| format_error(path))?;
        }
        for path in directories.modified_parents.iter().filter(|_| !self.0.is_empty()) {
            let parent = File::open(path).with_context(|| format_error(path))?;
            sync_directory(&parent, &[]).with_context(|| format_error(path))?;
        }
        Ok(())
    }
}

/// Uses `syncfs` only on ext4, XFS and Btrfs. On some network and FUSE file systems it guarantees less than `fsync`.
#[cfg(target_os = "linux")]
fn sync_file_system(directory: &File) -> nix::Result<SyncfsOutcome> {
    use nix::sys::statfs::{BTRFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, FsType, fstatfs};
    // nix does not define this constant for musl.
    const XFS_SUPER_MAGIC: FsType = FsType(0x5846_5342);
    if ![EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC].contains(&fstatfs(directory)?.filesystem_type()) {
        return Ok(SyncfsOutcome::Unsupported);
    }
    nix::unistd::syncfs(directory).map(|()| SyncfsOutcome::Synced)
}

#[cfg(not(target_os = "linux"))]
fn sync_file_system(_: &File) -> nix::Result<SyncfsOutcome> {
    Ok(SyncfsOutcome::Unsupported)
}
