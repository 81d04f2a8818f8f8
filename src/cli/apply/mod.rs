//! `steadycert apply`: reads a document, plans and applies it on the server, and converges the files on this host.

mod args;
mod command;
mod content;
mod disk;
mod document;
mod entry_state;
mod hooks;
mod issuer_files;
mod keys;
mod managed_file;
mod pipeline;
mod progress;
mod remote;
mod render;
mod report;
mod trust;
mod watch;

pub use args::{ApplyArgs, EXAMPLE};
pub use command::run_apply;
