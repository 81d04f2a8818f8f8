//! The HTTP client, and the `list`, `get` and `revoke` commands.

mod command;
mod connection;
mod get;
mod list;
mod problem;
mod resource_kind;
mod retry;
mod revoke;
mod selector;

pub use command::ClientCommand;
pub use connection::{Client, ConnectionArgs, QueryParameter, TOKEN_VARIABLE};
pub use problem::{FieldProblem, Problem};
pub use resource_kind::ResourceKind;
pub use retry::RetryBudget;
