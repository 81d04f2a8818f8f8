//! Backups: a snapshot of every row, in a file that can be restored to either SQLite or Postgres.

mod dump;
mod error;
mod file;
mod restore;
mod schema;

pub use error::{BackupError, FileCorruption};
pub use file::{BackupHeader, BackupReader, BackupSummary};
pub use restore::RestoreContext;
