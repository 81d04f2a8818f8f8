//! The handle to a running store. Its query methods are in `queries`.

use super::batch::Batcher;
use super::database::{Database, MAX_DEDICATED_CONNECTIONS};
use super::error::Result;
use super::lookups::{CertificateKey, CertificateReader, CompromiseReader, SerialKey, SerialReader};
use super::rows::{CertificateLookup, IssuedCertificate};
use super::sql::{Row, Sql};
use super::write::{CommitOutcome, GroupCommit, Write};
use crate::spec::KeyId;

/// The other three batchers have one connection each. Certificate lookups have several, because a connection waits for
/// the disk one page at a time.
const CERTIFICATE_LOOKUP_CONNECTIONS: usize = MAX_DEDICATED_CONNECTIONS - 3;

pub struct Store {
    pub(super) database: Database,
    /// The key `None` reads only the epochs.
    pub(super) certificate_lookups: Batcher<Option<CertificateKey>, CertificateLookup>,
    pub(super) serial_lookups: Batcher<SerialKey, Option<IssuedCertificate>>,
    pub(super) compromise_lookups: Batcher<KeyId, Vec<String>>,
    commits: Batcher<Write, CommitOutcome>,
}

impl Store {
    /// Starts the batcher tasks. `database` must already be migrated.
    pub fn start(database: Database) -> Self {
        Self {
            certificate_lookups: Batcher::start(&database, CERTIFICATE_LOOKUP_CONNECTIONS, CertificateReader),
            serial_lookups: Batcher::start(&database, 1, SerialReader),
            compromise_lookups: Batcher::start(&database, 1, CompromiseReader),
            commits: Batcher::start(&database, 1, GroupCommit),
            database,
        }
    }

    /// Applies `write` atomically if all its preconditions are satisfied. Returns only after the commit is durable.
    pub async fn commit(&self, write: Write) -> Result<CommitOutcome> {
        self.commits.submit(write).await
    }

    /// Fails if a SQLite file was deleted or replaced.
    pub async fn check_files(&self) -> Result<()> {
        self.database.check_files().await
    }

    /// Finishes the running batches and closes every connection, which checkpoints SQLite's write-ahead log.
    pub async fn close(&self) {
        self.certificate_lookups.stop().await;
        self.serial_lookups.stop().await;
        self.compromise_lookups.stop().await;
        self.commits.stop().await;
        self.database.close().await;
    }

    pub(super) async fn fetch_all<T>(&self, query: Sql, decode: impl Fn(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        self.database.acquire().await?.fetch_all(query, decode).await
    }

    pub(super) async fn fetch_first<T>(&self, query: Sql, decode: impl Fn(&mut Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.fetch_all(query, decode).await?.into_iter().next())
    }

    pub(super) async fn has_rows(&self, query: Sql) -> Result<bool> {
        self.database.acquire().await?.has_rows(query).await
    }
}
