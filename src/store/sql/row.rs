//! Decodes result rows.

use std::{fmt::Display, str::FromStr};

use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Decode, Postgres, Row as _, Sqlite};

use crate::spec::Instant;
use crate::store::error::{Corruption, Error, Result};

/// A result row with a cursor: each read returns the next column.
pub struct Row {
    inner: DriverRow,
    next_column: usize,
}

enum DriverRow {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn read<T: for<'r> Decode<'r, Sqlite> + for<'r> Decode<'r, Postgres>>(&mut self) -> Result<T> {
        let index = self.next_column;
        self.next_column += 1;
        Ok(match &self.inner {
            DriverRow::Sqlite(row) => row.try_get_unchecked(index)?,
            DriverRow::Postgres(row) => row.try_get_unchecked(index)?,
        })
    }

    pub fn parse<T: FromStr<Err: Display>>(&mut self) -> Result<T> {
        parse_text(self.read()?)
    }

    pub fn parse_nullable<T: FromStr<Err: Display>>(&mut self) -> Result<Option<T>> {
        self.read::<Option<String>>()?.map(parse_text).transpose()
    }

    pub fn read_instant(&mut self) -> Result<Instant> {
        self.read().map(Instant::from_unix)
    }
}

fn parse_text<T: FromStr<Err: Display>>(value: String) -> Result<T> {
    value.parse().map_err(|cause: T::Err| Error::Corrupt(Corruption::InvalidValue { value, cause: cause.to_string() }))
}

impl From<SqliteRow> for Row {
    fn from(row: SqliteRow) -> Self {
        Self { inner: DriverRow::Sqlite(row), next_column: 0 }
    }
}

impl From<PgRow> for Row {
    fn from(row: PgRow) -> Self {
        Self { inner: DriverRow::Postgres(row), next_column: 0 }
    }
}
