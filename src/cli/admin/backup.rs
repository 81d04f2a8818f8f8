//! `steadycert backup` and `steadycert restore`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::cli::storage::StorageArgs;
use crate::keys::MasterKeyFile;
use crate::server::{AtomicFile, Storage};
use crate::service::Clock;
use crate::store::backup::{BackupReader, BackupSummary, RestoreContext};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The output file, or `-` for standard output; an existing file is replaced only if it is a backup
    file: PathBuf,
    #[command(flatten)]
    storage: StorageArgs,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The backup file, or `-` for standard input
    file: PathBuf,
    #[command(flatten)]
    storage: StorageArgs,
}

impl BackupArgs {
    pub async fn run(self) -> anyhow::Result<()> {
        let storage = self.storage.into_storage()?;
        let path = &self.file;
        let (summary, destination) = if is_standard_stream(path) {
            ensure!(!io::stdout().is_terminal(), "a backup is binary: redirect standard output, or pass a file path");
            (write_backup(&storage, io::stdout()).await?, "standard output".into())
        } else {
            ensure!(is_replaceable(path), "{} exists and is not a backup, so it is not replaced", path.display());
            let output = AtomicFile::new(path, b"")?;
            let summary = write_backup(&storage, output.as_file()).await?;
            output.as_file().sync_all().with_context(|| format!("cannot write {}", path.display()))?;
            output.persist()?;
            (summary, path.display().to_string())
        };
        eprintln!(
            "Wrote {} rows of {} to {destination}.\n\
             The master key is not in it: store a copy of the key separately, because a restore requires it.",
            summary.row_count, storage.location
        );
        Ok(())
    }
}

impl RestoreArgs {
    pub async fn run(self) -> anyhow::Result<()> {
        let storage = self.storage.into_storage()?;
        let BackupSummary { header, row_count } = restore_backup(&storage, &self.file)
            .await
            .with_context(|| format!("cannot restore {} to {}", self.file.display(), storage.location))?;
        storage.mark_restored();
        println!(
            "Restored {row_count} rows to {} from a backup taken at {}.\n\
             Repeat any revocations made since then. The tokens from that time are valid; if the admin token is lost, \
             run `steadycert admin-token reset`.",
            storage.location, header.taken_at
        );
        Ok(())
    }
}

async fn write_backup(storage: &Storage, output: impl Write) -> anyhow::Result<BackupSummary> {
    let database = storage.connect_existing().await?.database;
    let result = database.write_backup(output, Clock::system().now()).await;
    database.close().await;
    result.with_context(|| format!("cannot back up {}", storage.location))
}

async fn restore_backup(storage: &Storage, path: &Path) -> anyhow::Result<BackupSummary> {
    let input: Box<dyn Read> =
        if is_standard_stream(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let backup = BackupReader::new(input)?;
    let key_path = storage.master_key_file.display();
    ensure!(
        storage.master_key_file.exists(),
        "the master key {key_path} is missing. A backup never contains it: copy it to that path, or pass \
         --master-key-file"
    );
    let key_file = MasterKeyFile::open(&storage.master_key_file)?;
    let check_master_key = &|master_key_id: &[u8]| {
        key_file.get_encryptor(master_key_id).map(drop).map_err(|_| {
            format!("{key_path} lacks a master key that the backup requires: use the file from the time of the backup")
                .into()
        })
    };
    let database = storage.connect_or_create().await?.database;
    let result =
        database.restore_backup(backup, RestoreContext { now: &|| Clock::system().now(), check_master_key }).await;
    database.close().await;
    Ok(result?)
}

fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Returns true if `path` is missing, empty or an existing backup. This stops a mistyped path from overwriting the
/// database or the master key.
fn is_replaceable(path: &Path) -> bool {
    let is_backup = || File::open(path).is_ok_and(|file| BackupReader::new(file).is_ok());
    path.symlink_metadata().map_or(true, |metadata| metadata.is_file() && (metadata.len() == 0 || is_backup()))
}
