//! File system access on this host.
//!
//! Each directory is opened once with `O_NOFOLLOW`, and its files are accessed only through that descriptor. A user who
//! can write to the directory therefore cannot redirect a privileged run to another directory with a symbolic link.

mod compare;
mod directories;
mod resolve;
mod sidecar;
mod sync;
mod write;

pub use directories::Directories;
pub use resolve::resolve_targets;
pub use sidecar::PendingMarker;
pub use write::{plan_files, write_files};
