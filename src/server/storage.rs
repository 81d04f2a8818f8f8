//! Opens the database, and initializes it and its two secret files on the first start.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};

use super::admin_token::{generate_admin_token_line, read_admin_token};
use super::atomic_file::{CreateOutcome, create_file_if_missing};
use super::ca_marker::{find_ca_evidence, mark_initialized, mark_initializing};
use crate::auth::Credentials;
use crate::keys::{MasterKey, MasterKeyFile};
use crate::service::{Clock, DefaultIssuers, Service};
use crate::store::{Database, Location, Store};

/// The locations of the server's persistent state.
pub struct Storage {
    pub data_directory: PathBuf,
    pub location: Location,
    pub master_key_file: PathBuf,
    pub admin_token_file: PathBuf,
}

/// A database that has not been migrated yet.
pub struct ConnectedDatabase {
    pub database: Database,
    /// `None` if the database has not been initialized.
    master_key_id: Option<Vec<u8>>,
}

impl Storage {
    /// Opens the database, and initializes it if both it and the data directory are new.
    pub(super) async fn open_or_initialize(
        &self,
        clock: Clock,
        public_url: Option<String>,
        default_issuers: DefaultIssuers,
    ) -> anyhow::Result<Service> {
        let evidence = find_ca_evidence(&self.data_directory);
        if let Location::Sqlite(path) = &self.location
            && !path.metadata().is_ok_and(|file| file.len() > 0)
        {
            // Opening an empty file would delete its write-ahead log, which the original file needs.
            self.begin_initialization(&evidence)?;
        }
        let connected = self.connect_or_create().await?;
        let is_new = connected.master_key_id.is_none();
        if is_new && let Err(error) = self.begin_initialization(&evidence) {
            connected.database.close().await;
            return Err(error);
        }
        if is_new && matches!(self.location, Location::Sqlite(_)) {
            create_file_if_missing(&self.master_key_file, MasterKey::generate().as_bytes())?;
        }
        let service = self.start_service(connected, clock, public_url).await?;
        if is_new {
            self.initialize_database(&service, default_issuers).await?;
        }
        mark_initialized(&self.data_directory);
        Ok(service)
    }

    /// Fails if there is `evidence` of an earlier CA.
    fn begin_initialization(&self, evidence: &[PathBuf]) -> anyhow::Result<()> {
        let evidence_paths: Vec<_> = evidence.iter().map(|path| format!("\n      {}", path.display())).collect();
        ensure!(
            evidence.is_empty(),
            "the database {} is missing or empty, but the data directory {} has had a CA. No client would trust a new \
             one. Do one of the following:\n  \
             - If the database is elsewhere, put it back, or pass its --database-url.\n  \
             - If it is lost, run `steadycert restore BACKUP` with the same storage flags.\n  \
             - To create a new CA, pass an empty --data-dir, or remove these files:{}",
            self.location,
            self.data_directory.display(),
            evidence_paths.concat()
        );
        mark_initializing(&self.data_directory);
        Ok(())
    }

    /// Records that the data directory, if there is one, has a CA.
    pub fn mark_restored(&self) {
        if self.data_directory.exists() {
            mark_initialized(&self.data_directory);
        }
    }

    /// Opens a database that has already been initialized.
    pub async fn open_existing(&self) -> anyhow::Result<Service> {
        self.start_service(self.connect_existing().await?, Clock::system(), None).await
    }

    /// Fails if the database does not exist or has not been initialized.
    pub async fn connect_existing(&self) -> anyhow::Result<ConnectedDatabase> {
        let format_error =
            || format!("there is no steadycert database at {}: `steadycert serve` creates one", self.location);
        if let Location::Sqlite(path) = &self.location {
            ensure!(path.exists(), format_error());
        }
        let connected = self.connect_database().await?;
        ensure!(connected.master_key_id.is_some(), format_error());
        Ok(connected)
    }

    /// Creates the SQLite file if it is missing.
    pub async fn connect_or_create(&self) -> anyhow::Result<ConnectedDatabase> {
        if let Location::Sqlite(path) = &self.location {
            // SQLite itself would create a world-readable file.
            create_file_if_missing(path, b"")?;
        }
        let connected = self.connect_database().await?;
        connected
            .database
            .check_encoding()
            .await
            .with_context(|| format!("cannot use the database {}", self.location))?;
        Ok(connected)
    }

    async fn connect_database(&self) -> anyhow::Result<ConnectedDatabase> {
        let connect = async {
            let database = Database::connect(&self.location).await?;
            database.find_master_key_id().await.map(|master_key_id| ConnectedDatabase { database, master_key_id })
        };
        connect.await.with_context(|| format!("cannot open the database {}", self.location))
    }

    async fn start_service(
        &self,
        ConnectedDatabase { database, master_key_id }: ConnectedDatabase,
        clock: Clock,
        public_url: Option<String>,
    ) -> anyhow::Result<Service> {
        let prepare = async {
            // Check the master key before running the migrations, so that a wrong key leaves the database unchanged.
            let key_file = self.open_master_key_file(master_key_id.as_deref())?;
            database.migrate().await.map_err(|error| anyhow!("cannot use the database {}: {error}", self.location))?;
            database.watch_files().await.with_context(|| format!("cannot use the database {}", self.location))?;
            Ok(key_file)
        };
        match prepare.await {
            Ok(key_file) => Ok(Service::new(Store::start(database), key_file, clock, public_url)),
            Err(error) => {
                database.close().await;
                Err(error)
            }
        }
    }

    /// Checks that the file contains the key `master_key_id`, which is `None` for a new database.
    fn open_master_key_file(&self, master_key_id: Option<&[u8]>) -> anyhow::Result<MasterKeyFile> {
        if !self.master_key_file.exists() {
            let path = self.master_key_file.display();
            match master_key_id {
                Some(_) => {
                    bail!("the master key {path} is missing: this database requires the key that it was created with")
                }
                None => bail!(
                    "the master key {path} is missing. With Postgres it is not generated automatically, because it \
                     could be lost with a container's disk: run `steadycert master-key new FILE`, back up the \
                     file, and pass it as --master-key-file"
                ),
            }
        }
        let key_file = MasterKeyFile::open(&self.master_key_file)?;
        match master_key_id {
            Some(id) => key_file.get_encryptor(id)?,
            None => key_file.load_newest_encryptor()?,
        };
        Ok(key_file)
    }

    async fn initialize_database(&self, service: &Service, default_issuers: DefaultIssuers) -> anyhow::Result<()> {
        let token_file_outcome =
            create_file_if_missing(&self.admin_token_file, generate_admin_token_line().as_bytes())?;
        let token = read_admin_token(&self.admin_token_file)?;
        let status =
            service.admin.initialize(&token, default_issuers).await.context("cannot initialize the database")?;
        service
            .check_ready()
            .await
            .with_context(|| format!("{} does not match the database", self.master_key_file.display()))?;
        if token_file_outcome == CreateOutcome::Created
            && !status.is_changed()
            && service.authenticator.authenticate(&Credentials::Bearer(&token)).await.is_err()
        {
            // Another replica initialized the database with a different token, so the generated token is invalid.
            std::fs::remove_file(&self.admin_token_file)?;
        }
        Ok(())
    }
}
