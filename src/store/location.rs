//! Parses and displays database URLs.

use std::{fmt, path::PathBuf, str::FromStr};

use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use super::postgres_url::{PostgresUrlError, parse_postgres_url};

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

#[derive(Debug, thiserror::Error)]
pub enum LocationError {
    #[error("must start with postgres:// or sqlite://")]
    UnsupportedScheme,
    #[error("an in-memory database would lose the CA's keys: specify a file")]
    InMemory,
    #[error("{0}")]
    InvalidUrl(sqlx::Error),
    #[error("the parameter `{name}` is not supported with SQLite and would have no effect: remove it")]
    UnsupportedSqliteParameter { name: String },
    #[error(transparent)]
    Postgres(#[from] PostgresUrlError),
}

impl FromStr for Location {
    type Err = LocationError;

    fn from_str(url: &str) -> Result<Self, LocationError> {
        let url = url.trim();
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(Box::new(parse_postgres_url(url)?))),
            Some(("sqlite", _)) if url.contains(":memory:") || url.contains("mode=memory") => {
                Err(LocationError::InMemory)
            }
            Some(("sqlite", _)) => {
                let query = url.split_once('?').map_or("", |(_, query)| query);
                let mut parameters = url::form_urlencoded::parse(query.as_bytes());
                if let Some((name, _)) = parameters.find(|(name, value)| name != "mode" || value != "rwc") {
                    return Err(LocationError::UnsupportedSqliteParameter { name: name.into() });
                }
                let options: SqliteConnectOptions = url.parse().map_err(LocationError::InvalidUrl)?;
                Ok(Self::Sqlite(options.get_filename().into()))
            }
            _ => Err(LocationError::UnsupportedScheme),
        }
    }
}

/// Omits the password.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(options) => {
                let (username, database) = (options.get_username(), options.get_database().unwrap_or_default());
                write!(f, "postgres://{username}@{}:{}/{database}", options.get_host(), options.get_port())
            }
        }
    }
}
