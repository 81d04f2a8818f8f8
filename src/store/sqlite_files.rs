//! Detects that SQLite's files were deleted or replaced. SQLite itself keeps committing to the unlinked files.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use sqlx::{Connection, Executor, Row, SqliteConnection, SqlitePool};
use tokio::sync::Mutex;

use super::error::{Error, Result};

/// The files of one database. Every check passes until [`start_watching`](Self::start_watching) is called.
#[derive(Default)]
pub struct SqliteFiles {
    watcher: Mutex<Option<Watcher>>,
    /// The first failure is permanent, because the open connections no longer match the files.
    failure: OnceLock<Error>,
}

struct Watcher {
    /// Keeps both files open: SQLite deletes the write-ahead log with the last connection, and inodes are reused.
    connection: SqliteConnection,
    database_id: String,
    main_file: WatchedFile,
    log_file: WatchedFile,
}

struct WatchedFile {
    path: PathBuf,
    verified_metadata: Metadata,
}

impl SqliteFiles {
    /// The database must be migrated.
    pub async fn start_watching(&self, pool: &SqlitePool) -> Result<()> {
        let mut connection = pool.acquire().await?.detach();
        // This read also opens the write-ahead log.
        let database_id = read_database_id(&mut connection).await?;
        let path = pool.connect_options().get_filename().to_owned();
        // SQLite resolves symbolic links before it derives the name of the log.
        let mut log_path = path.canonicalize().map_err(sqlx::Error::Io)?.into_os_string();
        log_path.push("-wal");
        let (main_file, log_file) = (WatchedFile::new(path)?, WatchedFile::new(log_path.into())?);
        *self.watcher.lock().await = Some(Watcher { connection, database_id, main_file, log_file });
        Ok(())
    }

    /// Costs two `stat` calls, and one query after a checkpoint.
    pub async fn check_unchanged(&self) -> Result<()> {
        let mut watcher = self.watcher.lock().await;
        self.check_no_failure()?;
        let Some(watcher) = watcher.as_mut() else { return Ok(()) };
        watcher.check_files().await.inspect_err(|error| {
            if let Error::FileReplaced { .. } = error {
                self.failure.get_or_init(|| error.clone());
                tracing::error!(cause = error.to_string(), "the database is no longer usable");
            }
        })
    }

    /// Returns the failure that an earlier check found, without a system call.
    pub fn check_no_failure(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub async fn close(&self) {
        if let Some(watcher) = self.watcher.lock().await.take() {
            // Every commit is already durable in the write-ahead log.
            let _ = watcher.connection.close().await;
        }
    }
}

impl Watcher {
    async fn check_files(&mut self) -> Result<()> {
        let (current, verified) = (self.main_file.check_inode()?, &self.main_file.verified_metadata);
        self.log_file.check_inode()?;
        // A file that is overwritten in place keeps its inode. A checkpoint modifies it too, but never shrinks it.
        let is_modified = current.modified().ok() != verified.modified().ok();
        if current.len() < verified.len()
            || (is_modified && read_database_id(&mut self.connection).await? != self.database_id)
        {
            return Err(Error::FileReplaced { path: self.main_file.path.clone() });
        }
        self.main_file.verified_metadata = current;
        Ok(())
    }
}

impl WatchedFile {
    fn new(path: PathBuf) -> Result<Self> {
        Ok(Self { verified_metadata: read_metadata(&path)?, path })
    }

    /// Returns the current metadata if the path still leads to the same file.
    fn check_inode(&self) -> Result<Metadata> {
        let (current, verified) = (read_metadata(&self.path)?, &self.verified_metadata);
        if (current.dev(), current.ino()) != (verified.dev(), verified.ino()) {
            return Err(Error::FileReplaced { path: self.path.clone() });
        }
        Ok(current)
    }
}

/// The time and the duration in nanoseconds of the first migration identify a database. Only a migration writes their
/// page, so with an empty page cache they come from the main file rather than from the write-ahead log.
async fn read_database_id(connection: &mut SqliteConnection) -> Result<String> {
    connection.execute("PRAGMA shrink_memory").await?;
    let query = "SELECT installed_on || ' ' || execution_time FROM _sqlx_migrations WHERE version = 1";
    Ok(connection.fetch_one(query).await?.try_get(0)?)
}

fn read_metadata(path: &Path) -> Result<Metadata> {
    path.metadata().map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => Error::FileReplaced { path: path.into() },
        _ => sqlx::Error::Io(error).into(),
    })
}
