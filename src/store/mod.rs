//! All SQL, written once for SQLite and Postgres. Concurrent reads share a query and concurrent writes share a commit.

pub mod backup;
mod batch;
mod connection;
mod database;
mod error;
mod handle;
mod kind;
mod location;
mod lookups;
mod migration;
mod postgres_session;
mod postgres_url;
mod queries;
mod rows;
mod sql;
mod sqlite_files;
mod write;

pub use database::Database;
pub use error::{Corruption, Error, Result};
pub use handle::Store;
pub use kind::Kind;
pub use location::{Location, LocationError};
pub use migration::MigrationError;
pub use queries::{
    CertificateFilter, CountScope, EventEntry, ExpiryPeriods, IssuerRow, IssuerRows, KeyEncryptionRow, LatestExpiry,
    ListCursor, NamePage, ReencryptedKey, RetentionPage, RevocationList, RevocationState, StateCounts, StoredCrl,
};
pub use rows::{
    CertificateLookup, CertificateRow, CertificateWrite, Collection, CurrentVersion, Epoch, Epochs, EventRow,
    IssuedCertificate, IssuedRow, RenewalSchedule, ResourceRow, Revocation, RevocationRow, StoredVersion,
};
pub use write::{CommitOutcome, Precondition, Write};
