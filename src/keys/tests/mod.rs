//! OpenSSL and ssh-keygen read what this module exports, and produce what it imports.

mod bundles;
mod corrupt_input;
mod private_keys;
