//! Executes statements on a SQLite or Postgres connection.

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Either, Executor, Postgres, Sqlite};

use super::error::{Error, Result};
use super::sql::{Row, Sql, sql};

/// The maximum wait for the next row from Postgres, after which the connection is considered lost.
const QUERY_TIMEOUT: Duration = Duration::from_secs(15);
/// Each distinct combination of statements is prepared and cached separately, so only small ones are combined.
const MAX_VALUES_PER_ROUND_TRIP: usize = 2400;
const MAX_STATEMENTS_PER_ROUND_TRIP: usize = 8;

pub enum Connection {
    Sqlite(PoolConnection<Sqlite>),
    Postgres(PoolConnection<Postgres>),
}

impl Connection {
    pub async fn fetch_all<T>(&mut self, query: Sql, decode: impl Fn(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.for_each_row(query, |row| decode(row).map(|value| values.push(value))).await?;
        Ok(values)
    }

    pub async fn has_rows(&mut self, query: Sql) -> Result<bool> {
        Ok(!self.fetch_all(query, |_| Ok(())).await?.is_empty())
    }

    pub async fn execute(&mut self, statement: Sql) -> Result<()> {
        self.for_each_row(statement, |_| Ok(())).await
    }

    /// Streams the rows of `query` to `visit`, so that a large result is never buffered.
    pub async fn for_each_row<E: From<Error>>(
        &mut self,
        query: Sql,
        mut visit: impl FnMut(&mut Row) -> Result<(), E>,
    ) -> Result<(), E> {
        self.run_round_trip(query, &mut 0, &mut |_, row| visit(row)).await
    }

    /// Executes `statements` in order until one fails, and increments `completed_count` after each success. `visit`
    /// receives each row with the current count, which is the index of the row's statement.
    ///
    /// Each round trip to SQLite costs two thread switches, so consecutive statements are sent together.
    pub async fn execute_all(
        &mut self,
        statements: impl IntoIterator<Item = Sql>,
        completed_count: &mut usize,
        mut visit: impl FnMut(usize, &mut Row) -> Result<()>,
    ) -> Result<()> {
        let mut statements = statements.into_iter().peekable();
        while let Some(mut combined) = statements.next() {
            let (mut value_count, mut statement_count) = (combined.count_values(), 1);
            while let Some(next) = statements.next_if(|next| {
                value_count += next.count_values();
                statement_count += 1;
                matches!(self, Self::Sqlite(_))
                    && value_count <= MAX_VALUES_PER_ROUND_TRIP
                    && statement_count <= MAX_STATEMENTS_PER_ROUND_TRIP
            }) {
                combined = combined.push(";").append(next);
            }
            self.run_round_trip(combined, completed_count, &mut visit).await?;
        }
        Ok(())
    }

    /// On Postgres, merges order-independent `statements` into one with data-modifying CTEs, to save round trips.
    pub fn merge_independent(&self, mut statements: Vec<Sql>) -> Vec<Sql> {
        const CTE_PREFIXES: [&str; MAX_STATEMENTS_PER_ROUND_TRIP - 1] =
            ["WITH a AS (", "), b AS (", "), c AS (", "), d AS (", "), e AS (", "), f AS (", "), g AS ("];
        if matches!(self, Self::Postgres(_)) && (2..=MAX_STATEMENTS_PER_ROUND_TRIP).contains(&statements.len()) {
            let last = statements.pop().unwrap_or_default();
            let ctes = std::iter::zip(CTE_PREFIXES, statements)
                .fold(Sql::default(), |ctes, (prefix, statement)| ctes.push(prefix).append(statement));
            return vec![ctes.push(") ").append(last)];
        }
        statements
    }

    /// Makes `query`, which must end in a `WHERE` clause, fail on a read-only Postgres database. A former primary would
    /// otherwise return stale rows for as long as the connection lasts. Postgres evaluates the condition once, even if
    /// no row matches, and the invalid cast raises the error without a stored function or another round trip.
    pub fn require_writable(&self, query: Sql) -> Sql {
        match self {
            Self::Sqlite(_) => query,
            Self::Postgres(_) => query.push(
                " AND NOT replace(current_setting('transaction_read_only'), 'on', 'the database is read-only')::bool",
            ),
        }
    }

    /// Returns the statement that begins a write transaction. After executing it, the caller must end the transaction
    /// or [`discard`](Self::discard) the connection.
    pub fn build_begin_statement(&self) -> Sql {
        // A SQLite transaction that has already read cannot wait for the write lock, so it takes the lock first.
        sql!(if matches!(self, Self::Sqlite(_)) { "BEGIN IMMEDIATE" } else { "BEGIN" })
    }

    /// Stops Postgres from aborting the current transaction while it waits for the client or runs a long statement.
    pub async fn disable_transaction_timeouts(&mut self) -> Result<()> {
        if let Self::Postgres(_) = self {
            self.execute(sql!("SET LOCAL idle_in_transaction_session_timeout = 0")).await?;
            self.execute(sql!("SET LOCAL statement_timeout = 0")).await?;
        }
        Ok(())
    }

    /// Closes the connection instead of returning it to the pool, which also rolls back an open transaction.
    pub fn discard(self) {
        match self {
            Self::Sqlite(connection) => drop(connection.detach()),
            Self::Postgres(connection) => drop(connection.detach()),
        }
    }

    async fn run_round_trip<E: From<Error>>(
        &mut self,
        sql: Sql,
        completed_count: &mut usize,
        visit: &mut impl FnMut(usize, &mut Row) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Sqlite(connection) => {
                let query = sql.render_for_sqlite()?;
                let mut results = connection.fetch_many(sqlx::query_with(AssertSqlSafe(query.text), query.arguments));
                while let Some(result) = results.try_next().await.map_err(Error::from)? {
                    match result {
                        Either::Left(_) => *completed_count += 1,
                        Either::Right(row) => visit(*completed_count, &mut row.into())?,
                    }
                }
                Ok(())
            }
            Self::Postgres(connection) => {
                let query = sql.render_for_postgres()?;
                let mut rows = sqlx::query_with(AssertSqlSafe(query.text), query.arguments).fetch(&mut **connection);
                while let Ok(next) = tokio::time::timeout(QUERY_TIMEOUT, rows.try_next()).await {
                    let Some(row) = next.map_err(Error::from)? else {
                        *completed_count += 1;
                        return Ok(());
                    };
                    visit(*completed_count, &mut row.into())?;
                }
                drop(rows);
                connection.close_on_drop();
                Err(Error::Timeout.into())
            }
        }
    }
}
