//! Provisioners of type `jwt`: their spec, their verification keys and OIDC discovery.

mod discovery;
mod jwks;
mod provider;
mod restriction;
mod spec;
mod validity;

pub use discovery::is_loopback;
pub use jwks::{KeySet, decode_header};
pub use provider::{JwksCache, Provider};
pub use spec::JwtSpec;
pub use validity::JwtValidity;
