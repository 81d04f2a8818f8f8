//! Response bodies that several handlers share.

mod certificate;
mod envelope;
mod issuer;
mod resource;

pub use certificate::{ApiKind, Generation};
pub use envelope::{Detail, PutResponse, PutResult, ResourceResponse, ToStatusResponse};
