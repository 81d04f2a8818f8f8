//! A certificate authority for X.509 and SSH that reissues a certificate only when it has to.
//!
//! The modules are layers; `docs/architecture.md` gives their order.

pub mod api;
pub mod auth;
pub mod cli;
pub mod keys;
pub mod pki;
pub mod policy;
pub mod server;
pub mod service;
pub mod spec;
pub mod store;
