//! End-to-end tests of the real binary, over HTTP, on a real database.
//!
//! `tests/run` runs this suite once on SQLite and once on Postgres.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod apply;
mod auto_renew;
mod backup;
mod cli;
mod clock;
mod distrusted_issuers;
mod expiry;
mod faults;
mod files;
mod fuzz;
mod history;
mod imports;
mod invalid_requests;
mod invalid_specs;
mod issuers;
mod limits;
mod lists;
mod master_key;
mod metrics;
mod openapi;
mod properties;
mod public_endpoints;
mod races;
mod reported_failures;
mod resources;
mod retention;
mod revocation;
mod ssh_certificates;
mod startup;
mod storage;
mod stored_format;
mod summary;
mod support;
mod x509_certificates;
