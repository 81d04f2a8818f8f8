//! OpenSSL, ssh-keygen and webpki verify what this module encodes, and produce what it parses.

mod builder;
mod csr;
mod generator;
mod name_constraints;
mod revocation;
mod round_trip;
mod signing;
mod ssh;
pub(crate) mod support;
