//! Checks that a Postgres connection has a session of its own, on a writable database.

use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, PgPool, Postgres, Row};
use tokio::time::{Instant, timeout_at};

use super::error::{Error, Result};

/// Other clients of a pooler can make one round look like session mode by chance.
const POOLER_PROBE_ROUNDS: usize = 4;

/// Fails if a pooler shares server sessions between connections, which would lose the session settings, the prepared
/// statements and the migration lock. A pooler that reuses the most recent session gives both connections the same
/// process id, and one that rotates its sessions changes the id between queries.
pub async fn check_session_mode(options: &PgConnectOptions) -> Result<()> {
    let (mut first, mut second) = (options.connect().await?, options.connect().await?);
    let expected_ids = [read_process_id(&mut first).await?, read_process_id(&mut second).await?];
    let mut is_session_mode = expected_ids[0] != expected_ids[1];
    for _ in 0..POOLER_PROBE_ROUNDS {
        is_session_mode &= read_process_id(&mut second).await? == expected_ids[1];
        is_session_mode &= read_process_id(&mut first).await? == expected_ids[0];
    }
    first.close().await?;
    second.close().await?;
    if is_session_mode { Ok(()) } else { Err(Error::TransactionPooling) }
}

/// Replaces the pool's ping with a query that also detects a former primary, so it adds no round trip.
pub async fn acquire_writable(pool: &PgPool, timeout: Duration) -> Result<PoolConnection<Postgres>> {
    let deadline = Instant::now() + timeout;
    while let Some(idle_connection) = pool.try_acquire() {
        match check_writable(idle_connection, deadline).await {
            // A new connection may reach the new primary.
            Err(Error::Database(_) | Error::ReadOnly) => {}
            result => return result,
        }
    }
    check_writable(pool.acquire().await?, Instant::now() + timeout).await
}

/// Closes `connection` if the check fails.
async fn check_writable(
    mut connection: PoolConnection<Postgres>,
    deadline: Instant,
) -> Result<PoolConnection<Postgres>> {
    // The setting is also on in a hot standby.
    let query = connection.fetch_optional("SELECT 1 WHERE current_setting('transaction_read_only') = 'on'");
    let error = match timeout_at(deadline, query).await {
        Ok(Ok(None)) => return Ok(connection),
        Ok(Ok(Some(_))) => Error::ReadOnly,
        Ok(Err(error)) => error.into(),
        Err(_) => Error::Timeout,
    };
    drop(connection.detach());
    Err(error)
}

/// Uses the simple query protocol, because a prepared statement would fail in transaction mode.
async fn read_process_id(connection: &mut PgConnection) -> Result<i32> {
    Ok(connection.fetch_one("SELECT pg_backend_pid()").await?.try_get(0)?)
}
