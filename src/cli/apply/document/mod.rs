//! Parses a document into entries. The server validates the specs; only host-local settings are validated here.

mod entry;
mod file_spec;
mod line_index;
mod source;
mod variables;

pub use entry::{Entry, HOST_LABEL};
pub use file_spec::{Account, FileRole, FileSpec};
pub use source::DocumentSource;
pub use variables::Variables;
