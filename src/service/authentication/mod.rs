//! Turns credentials into a request context, using the stored tokens and provisioners.

mod authenticator;
mod cache;
mod context;
mod identity;
mod verifier;

pub use authenticator::{AuthenticatedLookup, Authenticator};
pub use cache::CachedPolicy;
pub use context::RequestContext;
