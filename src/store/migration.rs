//! Schema migrations. The format of a database is the version of the last migration that was applied to it.

use std::time::{Duration, Instant};

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{Executor, SqlSafeStr, SqlitePool};

use super::connection::Connection;
use super::database::{BUSY_TIMEOUT, Database};
use super::error::Result;
use super::sql::{Row, sql};

pub struct MigrationSource {
    name: &'static str,
    sqlite: &'static str,
    pub postgres: &'static str,
}

/// In order of version, starting at 1.
pub const MIGRATIONS: &[MigrationSource] = &[
    MigrationSource {
        name: "initial",
        sqlite: include_str!("../../migrations/sqlite/0001_initial.sql"),
        postgres: include_str!("../../migrations/postgres/0001_initial.sql"),
    },
    MigrationSource {
        name: "safety",
        sqlite: include_str!("../../migrations/sqlite/0002_safety.sql"),
        postgres: include_str!("../../migrations/postgres/0002_safety.sql"),
    },
];
const LATEST_FORMAT: i64 = MIGRATIONS.len() as i64;

#[derive(Debug, thiserror::Error)]
pub enum MigrationError {
    #[error("format {format} is from a newer release of steadycert; this one supports formats up to {LATEST_FORMAT}")]
    UnsupportedFormat { format: i64 },
    #[error("{0}")]
    Failed(MigrateError),
}

impl Database {
    /// Applies pending migrations. Safe to run from several processes at once. A database from a newer release is
    /// rejected without modification.
    pub async fn migrate(&self) -> Result<(), MigrationError> {
        self.migrate_to(None).await
    }

    /// A `target_format` of `None` means the latest.
    pub(super) async fn migrate_to(&self, target_format: Option<i64>) -> Result<(), MigrationError> {
        let migrations = (1..).zip(MIGRATIONS).map(|(version, source)| {
            let text = if matches!(self, Self::Sqlite(_)) { source.sqlite } else { source.postgres };
            Migration::new(version, source.name.into(), MigrationType::Simple, text.into_sql_str(), false)
        });
        let migrator = Migrator::with_migrations(migrations.collect());
        let migration = async {
            match self {
                Self::Sqlite(pool) => {
                    // sqlx takes no migration lock on SQLite.
                    let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await?;
                    migrator.run_direct(target_format, &mut *transaction, false).await?;
                    transaction.commit().await?;
                    Ok(enable_write_ahead_log(pool).await?)
                }
                Self::Postgres(pool) => migrator.run_direct(target_format, &mut *pool.acquire().await?, false).await,
            }
        };
        migration.await.map_err(|error| match error {
            MigrateError::VersionMissing(format) => MigrationError::UnsupportedFormat { format },
            other => MigrationError::Failed(other),
        })
    }
}

/// Retries on `SQLITE_BUSY`. Changing the journal mode reads the file before it takes the write lock, and SQLite fails
/// such a lock upgrade immediately if there is another writer, regardless of the busy timeout.
async fn enable_write_ahead_log(pool: &SqlitePool) -> sqlx::Result<()> {
    const SQLITE_BUSY: &str = "5";
    let started_at = Instant::now();
    loop {
        match pool.execute("PRAGMA journal_mode = WAL").await {
            Err(sqlx::Error::Database(error))
                if error.code().as_deref() == Some(SQLITE_BUSY) && started_at.elapsed() < BUSY_TIMEOUT =>
            {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            result => return result.map(drop),
        }
    }
}

pub async fn read_format(connection: &mut Connection) -> Result<i64> {
    let versions = connection.fetch_all(sql!("SELECT max(version) FROM _sqlx_migrations"), Row::read).await?;
    Ok(versions.into_iter().next().flatten().unwrap_or(0))
}

pub fn check_format(format: i64) -> Result<(), MigrationError> {
    if format > LATEST_FORMAT { Err(MigrationError::UnsupportedFormat { format }) } else { Ok(()) }
}

/// Creates a migrated SQLite database in `directory`.
#[cfg(test)]
pub async fn create_test_database(directory: &tempfile::TempDir) -> Database {
    let path = directory.path().join("steadycert.db");
    std::fs::write(&path, "").unwrap();
    let database = Database::connect(&super::location::Location::Sqlite(path)).await.unwrap();
    database.migrate().await.unwrap();
    database
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::location::Location;

    #[tokio::test]
    async fn enabling_the_write_ahead_log_waits_for_another_writer() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("steadycert.db");
        std::fs::write(&path, "").unwrap();
        let Ok(Database::Sqlite(pool)) = Database::connect(&Location::Sqlite(path.clone())).await else { panic!() };
        pool.execute("CREATE TABLE t (x)").await.unwrap();
        let writer = pool.begin_with("BEGIN IMMEDIATE").await.unwrap();
        let (enable_result, commit_result) = tokio::join!(enable_write_ahead_log(&pool), async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            writer.commit().await
        });
        enable_result.and(commit_result).unwrap();
        // Byte 18 of the file header is 2 in WAL mode, and 1 otherwise.
        assert_eq!(std::fs::read(&path).unwrap()[18], 2);
    }
}
