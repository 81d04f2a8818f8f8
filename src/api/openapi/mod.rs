//! Route declarations, and the OpenAPI document that is generated from them.

mod docs;
mod document;
mod operation;
mod parameter;
mod schema;

pub use docs::create_docs_router;
pub use document::create_document;
pub use operation::{Operation, Security};
pub use parameter::{Parameter, ParameterType};
pub use schema::{Media, SchemaRegistry};
