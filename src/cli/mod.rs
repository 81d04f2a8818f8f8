//! The command line: `serve`, the admin commands that access the database directly, and the client commands.

mod admin;
mod apply;
mod client;
mod command;
mod duration;
mod health;
pub mod serve;
mod storage;
mod terminal;

pub use command::Cli;
