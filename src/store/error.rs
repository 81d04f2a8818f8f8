//! The errors of database operations.

use std::path::PathBuf;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `Clone`, because one failed query is reported to every request in its batch.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Database(Arc<sqlx::Error>),
    #[error("the database did not respond before the timeout")]
    Timeout,
    #[error("too many requests are queued for the database")]
    Overloaded,
    #[error("the database is read-only: connect to the primary")]
    ReadOnly,
    #[error(
        "{} was deleted or replaced while the server was running: stop the server, and then put the file back or \
         restore a backup",
        path.display()
    )]
    FileReplaced { path: PathBuf },
    #[error("the connection pooler is in transaction or statement mode: use session mode, or connect directly")]
    TransactionPooling,
    #[error(
        "its encoding is {encoding}, and UTF8 is required: create a database with `createdb --encoding UTF8 \
         --template template0`, and move any existing CA to it with `steadycert backup` and `steadycert restore`"
    )]
    UnsupportedEncoding { encoding: String },
    #[error("the database contains invalid data: {0}")]
    Corrupt(Corruption),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Corruption {
    #[error("cannot parse {value:?}: {cause}")]
    InvalidValue { value: String, cause: String },
    #[error("the table `meta` is empty")]
    EmptyMetaTable,
    #[error("a revocation has no `revoked_at` or no `reason`")]
    IncompleteRevocation,
    #[error("the column `{column}` has the unsupported type {sql_type}")]
    UnsupportedColumnType { column: String, sql_type: String },
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(Arc::new(error))
    }
}
