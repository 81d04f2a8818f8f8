//! `steadycert master-key`: generates, adds and rotates the key that encrypts all private keys.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use zeroize::Zeroizing;

use crate::cli::storage::StorageArgs;
use crate::keys::{Keyring, MasterKey};
use crate::server::{AtomicFile, CreateOutcome, Storage};
use crate::service::Service;
use crate::store::Location;

#[derive(clap::Subcommand)]
pub enum MasterKeyCommand {
    /// Generate a master key file for a new database
    #[command(before_help = "Example:\n  steadycert master-key new /etc/steadycert/master.key")]
    New {
        /// The file to create; it must not exist
        file: PathBuf,
    },
    /// Append a new key to a master key file; copy the file to every replica before `rotate`
    #[command(before_help = "Example:\n  steadycert master-key add /etc/steadycert/master.key")]
    Add {
        /// The existing master key file
        file: PathBuf,
    },
    /// Re-encrypt all private keys with a new master key; servers can keep running; safe to interrupt and rerun
    ///
    /// The new master key is the last key in the file. If that key is already in use, SQLite gets a new key appended
    /// automatically; with Postgres, run `master-key add` first. Older keys stay in the file for older backups.
    #[command(before_help = "Example:\n  steadycert master-key rotate --data-dir /var/lib/steadycert")]
    Rotate(StorageArgs),
}

impl MasterKeyCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::New { file } => {
                let outcome = AtomicFile::new(&file, MasterKey::generate().as_bytes())?.persist_if_missing()?;
                let path = file.display();
                ensure!(outcome == CreateOutcome::Created, "{path} exists, and a master key is never overwritten");
                println!(
                    "Wrote {path}. Store a copy separately from the database: without it, every private key is lost."
                );
            }
            Self::Add { file } => {
                append_master_key(&file)?;
                println!("Copy the file to every replica and back it up, then run `steadycert master-key rotate`.");
            }
            Self::Rotate(args) => {
                let storage = args.into_storage()?;
                let service = storage.open_existing().await?;
                let result = rotate_master_key(&storage, &service).await;
                service.close().await;
                result?;
            }
        }
        Ok(())
    }
}

async fn rotate_master_key(storage: &Storage, service: &Service) -> anyhow::Result<()> {
    let path = storage.master_key_file.display();
    let run_rotation = async || service.master_key.rotate().await.context("the rotation is incomplete: run it again");
    let mut report = run_rotation().await?;
    if !report.switched && report.reencrypted_count == 0 && report.unreadable.is_none() {
        match storage.location {
            Location::Sqlite(_) => append_master_key(&storage.master_key_file)?,
            // A key generated here would be missing on other replicas, and lost with a container's ephemeral disk.
            Location::Postgres(_) => bail!(
                "all private keys are already encrypted with the last key in {path}. To rotate to a new key, first run \
                 `steadycert master-key add FILE` and copy the file to every replica"
            ),
        }
        report = run_rotation().await?;
    }
    if let Some(unreadable) = report.unreadable {
        bail!(
            "the private keys of {} certificates cannot be decrypted and were left unchanged; the first is {}. Restore \
             the older master keys to {path}, or reissue those certificates",
            unreadable.count,
            unreadable.first_cause
        );
    }
    println!(
        "Every private key is now encrypted with the last key in {path} (certificates re-encrypted by this run: {}).\n\
         Store a new copy of the file separately from the database. Only older backups need its earlier keys.",
        report.reencrypted_count
    );
    Ok(())
}

/// Preserves the file's existing keys, and also its owner and mode, because the server may run as another user.
fn append_master_key(path: &Path) -> anyhow::Result<()> {
    let append = || {
        let path = path.canonicalize()?;
        // Without the lock, one of two concurrent commands would overwrite the key that the other added.
        let directory = File::open(path.parent().context("it is not a file")?)?;
        directory.lock()?;
        let old_content = Zeroizing::new(std::fs::read_to_string(&path)?);
        Keyring::parse(&old_content)?;
        let new_content = Zeroizing::new([old_content.trim_end(), "\n", &MasterKey::generate()].concat());
        AtomicFile::new(&path, new_content.as_bytes())?.copy_owner_and_mode(&path.metadata()?)?.persist()
    };
    append().with_context(|| format!("cannot add a key to {}", path.display()))?;
    println!("Added a new key to {}.", path.display());
    Ok(())
}
