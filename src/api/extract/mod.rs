//! axum extractors. They run in the order of a handler's arguments, which is therefore the order of its errors. The
//! body is always extracted last, so it is never read before authentication. A handler defers an extractor's error by
//! accepting a `Result`.

mod authentication;
mod body;
mod conditional;
mod path;
mod query;

pub use authentication::{Authenticated, AuthenticatedLookup};
pub use body::{JsonBody, LimitedBytes, OptionalJsonBody};
pub use conditional::ConditionalHeaders;
pub use path::{NamePath, PathParams};
pub use query::QueryParams;
