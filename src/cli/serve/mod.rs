//! `steadycert serve`: its arguments, logging and startup banner. The server itself is in [`crate::server`].

mod args;
mod banner;
mod command;
mod logging;

pub use args::{ListenArgs, ServeArgs};
pub(super) use command::run_server;
