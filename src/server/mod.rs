//! The running server: storage initialization, listeners, TLS, background jobs and shutdown.

mod address;
mod admin_token;
mod atomic_file;
mod ca_marker;
mod config;
mod file_limit;
mod job_runner;
mod lifecycle;
mod listener;
mod shutdown;
mod storage;
mod tls;
mod write_timeout;

pub use address::{resolve_address, to_connect_address};
pub use admin_token::generate_admin_token_line;
pub use atomic_file::{AtomicFile, CreateOutcome};
pub use config::{JobMode, ServerConfig, TlsConfig, TlsFiles, TlsMode};
pub use lifecycle::Server;
pub use shutdown::ShutdownSignal;
pub use storage::Storage;
