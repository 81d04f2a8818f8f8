//! Commands that access the database and its secret files directly, whether or not a server is running.

mod admin_token;
mod backup;
mod command;
mod master_key;

pub use command::AdminCommand;
