//! The connection pool and its settings.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use sqlx::pool::PoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Executor, PgPool, SqlitePool};

use super::connection::Connection;
use super::error::{Error, Result};
use super::location::Location;
use super::postgres_session::{acquire_writable, check_session_mode};
use super::sql::{Row, sql};
use super::sqlite_files::SqliteFiles;

/// The number of pooled connections that the batchers may keep as [`DedicatedConnection`]s.
pub const MAX_DEDICATED_CONNECTIONS: usize = 7;
/// The connections beyond the dedicated ones serve the queries that are not batched.
const MAX_CONNECTIONS: u32 = MAX_DEDICATED_CONNECTIONS as u32 + 6;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
const POSTGRES_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long SQLite waits for a lock that another process holds.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// Every query is written for a specific index. Without the planner settings, a plan that was cached while a table was
/// small would keep scanning the table, or use only the first column of the index. The cost settings favour the plan
/// that reads the fewest rows. They also make parallel workers look cheap, so those are disabled: starting one takes
/// longer than a query. The idle timeout releases the write lock of a replica that is frozen or disconnected.
const POSTGRES_SESSION_SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_bitmapscan = off;
    SET enable_sort = off; SET enable_material = off; SET cpu_tuple_cost = 10; SET random_page_cost = 1;
    SET max_parallel_workers_per_gather = 0; SET jit = off; SET plan_cache_mode = force_generic_plan;
    SET client_min_messages = warning;
    SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Clone)]
pub enum Database {
    Sqlite(SqliteDatabase),
    Postgres(PgPool),
}

#[derive(Clone)]
pub struct SqliteDatabase {
    pool: SqlitePool,
    files: Arc<SqliteFiles>,
}

impl Deref for SqliteDatabase {
    type Target = SqlitePool;

    fn deref(&self) -> &SqlitePool {
        &self.pool
    }
}

impl Database {
    /// Connects without modifying the database. A SQLite file must exist, but may be empty.
    pub async fn connect(location: &Location) -> Result<Self> {
        fn create_pool_options<D: sqlx::Database>() -> PoolOptions<D> {
            PoolOptions::new()
                .max_connections(MAX_CONNECTIONS)
                .acquire_timeout(ACQUIRE_TIMEOUT)
                .test_before_acquire(false)
        }
        Ok(match location {
            Location::Sqlite(path) => {
                let options = SqliteConnectOptions::new()
                    .filename(path)
                    .synchronous(SqliteSynchronous::Full)
                    .pragma("fullfsync", "on")
                    // A deleted row may have contained an encrypted key.
                    .pragma("secure_delete", "fast")
                    // Otherwise each multi-row insert writes its statement journal to a file.
                    .pragma("temp_store", "memory")
                    // A checkpoint delays the commit that triggers it, in proportion to the number of pages.
                    .pragma("wal_autocheckpoint", "3000")
                    .pragma("journal_size_limit", "67108864")
                    .busy_timeout(BUSY_TIMEOUT)
                    .row_buffer_size(512)
                    .statement_cache_capacity(64)
                    .disable_statement_logging();
                let pool = create_pool_options().connect_with(options).await?;
                Self::Sqlite(SqliteDatabase { pool, files: Arc::default() })
            }
            Location::Postgres(options) => {
                let options = options.clone().disable_statement_logging();
                // Connect directly first, because the pool would retry until its timeout and then hide the cause.
                let probe = tokio::time::timeout(POSTGRES_CONNECT_TIMEOUT, check_session_mode(&options)).await;
                probe.map_err(|_| Error::Timeout)??;
                let pool_options = create_pool_options::<sqlx::Postgres>().after_connect(|connection, _| {
                    Box::pin(async move { connection.execute(POSTGRES_SESSION_SETTINGS).await.map(drop) })
                });
                Self::Postgres(pool_options.connect_lazy_with(options))
            }
        })
    }

    /// Returns `None` if the database is not initialized. May be called before [`migrate`](Self::migrate).
    pub async fn find_master_key_id(&self) -> Result<Option<Vec<u8>>> {
        let meta_table_query = sql!(match self {
            Self::Sqlite(_) => "SELECT 1 FROM sqlite_schema WHERE name = 'meta'",
            Self::Postgres(_) => "SELECT 1 WHERE to_regclass('meta') IS NOT NULL",
        });
        let mut connection = self.acquire_unchecked().await?;
        if !connection.has_rows(meta_table_query).await? {
            return Ok(None);
        }
        Ok(connection.fetch_all(sql!("SELECT master_key FROM meta WHERE id = 1"), Row::read).await?.pop().flatten())
    }

    /// In another encoding, Postgres rejects some text or stores it without validation.
    pub async fn check_encoding(&self) -> Result<()> {
        let Self::Postgres(_) = self else { return Ok(()) };
        let query = sql!("SELECT current_setting('server_encoding')");
        match self.acquire_unchecked().await?.fetch_all(query, Row::read::<String>).await?.pop() {
            Some(encoding) if encoding != "UTF8" => Err(Error::UnsupportedEncoding { encoding }),
            _ => Ok(()),
        }
    }

    /// From now on, operations fail once a SQLite file is deleted or replaced. The database must be migrated.
    pub async fn watch_files(&self) -> Result<()> {
        let Self::Sqlite(database) = self else { return Ok(()) };
        database.files.start_watching(&database.pool).await
    }

    pub(super) async fn check_files(&self) -> Result<()> {
        let Self::Sqlite(database) = self else { return Ok(()) };
        database.files.check_unchanged().await
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(database) => {
                database.files.close().await;
                database.pool.close().await;
            }
            Self::Postgres(pool) => pool.close().await,
        }
    }

    /// Never returns a connection to a replaced SQLite file or a read-only Postgres database, whose rows may be stale.
    pub(super) async fn acquire(&self) -> Result<Connection> {
        self.check_files().await?;
        match self {
            Self::Sqlite(_) => self.acquire_unchecked().await,
            Self::Postgres(pool) => acquire_writable(pool, ACQUIRE_TIMEOUT).await.map(Connection::Postgres),
        }
    }

    pub(super) async fn acquire_unchecked(&self) -> Result<Connection> {
        Ok(match self {
            Self::Sqlite(pool) => Connection::Sqlite(pool.acquire().await?),
            Self::Postgres(pool) => Connection::Postgres(pool.acquire().await?),
        })
    }
}

/// A connection that one task keeps, to avoid the pool's round trips on each use. It reconnects lazily after a failure.
pub struct DedicatedConnection {
    database: Database,
    connection: Option<Connection>,
}

impl DedicatedConnection {
    pub fn new(database: &Database) -> Self {
        Self { database: database.clone(), connection: None }
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    pub async fn get_or_connect(&mut self) -> Result<&mut Connection> {
        if let Database::Sqlite(database) = &self.database {
            database.files.check_no_failure()?;
        }
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.database.acquire().await?,
        };
        Ok(self.connection.insert(connection))
    }

    /// Returns true if the next operation will reuse a connection, which may have gone stale while it was idle.
    pub fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    pub fn disconnect(&mut self) {
        if let Some(connection) = self.connection.take() {
            connection.discard();
        }
    }
}
