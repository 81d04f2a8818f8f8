//! Tests of the client commands, through the real binary.

mod commands;
mod document;
mod files;
mod host;
mod host_conflicts;
mod on_change;
mod plan;
mod retry;
mod trust;
mod watch;
