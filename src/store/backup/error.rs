//! The errors of backup and restore.

use crate::store::error::Error;
use crate::store::migration::MigrationError;

pub type Result<T, E = BackupError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(transparent)]
    Database(#[from] Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Migration(#[from] MigrationError),
    #[error("the file is not a steadycert backup, or its header is corrupt")]
    NotABackup,
    #[error("the backup is truncated or corrupt: {0}")]
    Corrupt(FileCorruption),
    #[error("the database is not empty, and a restore never overwrites data: specify a new database")]
    NotEmpty,
    #[error("the database has the tables of format {database}, but the backup has {backup}: specify a new database")]
    FormatMismatch { database: i64, backup: i64 },
    /// The error that `RestoreContext::check_master_key` returned.
    #[error("{0}")]
    MasterKeyUnavailable(Box<dyn std::error::Error + Send + Sync>),
}

#[derive(Debug, thiserror::Error)]
pub enum FileCorruption {
    #[error("{0}")]
    Gzip(std::io::Error),
    #[error("a line cannot be parsed: {0}")]
    InvalidLine(serde_json::Error),
    #[error("its last line is missing")]
    MissingTrailer,
    #[error("there is data after its last line")]
    TrailingData,
    #[error("it has {actual} rows, but its last line records {expected}")]
    RowCountMismatch { actual: u64, expected: u64 },
    #[error("a row precedes the first table")]
    RowWithoutTable,
    #[error("the table `{table}` is missing")]
    MissingTable { table: &'static str },
    #[error("the table {table:?} does not match the schema of the backup's format")]
    SchemaMismatch { table: String },
    #[error("a row does not match the columns of the table `{table}`")]
    InvalidRow { table: &'static str },
    #[error("a value does not match the type of the column `{column}`")]
    InvalidValue { column: String },
    #[error("an encrypted key is too short")]
    TruncatedKey,
    #[error("it contains no master key id")]
    MissingMasterKeyId,
}

// Not derived with `#[from]`, which would make the cause a `source` and print it twice in an error chain.
impl From<FileCorruption> for BackupError {
    fn from(corruption: FileCorruption) -> Self {
        Self::Corrupt(corruption)
    }
}
