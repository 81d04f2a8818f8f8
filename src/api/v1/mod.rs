//! The routes under `/v1`, with one file for each group of handlers. The doc comments on request and response types
//! are published in the OpenAPI document.

mod apply;
mod certificates;
mod collection;
mod events;
mod examples;
mod files;
mod issuer_files;
mod issuer_lineage;
mod issuers;
mod pagination;
mod put;
mod resources;
mod revocation;
mod routes;
mod summary;
mod types;

pub use routes::register_routes;
