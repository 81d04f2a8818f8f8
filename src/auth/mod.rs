//! Authentication (credentials to a principal) and authorization (grants). Stored specs are passed in; there is no SQL.

mod approval;
mod caller;
mod credentials;
mod error;
mod grant;
mod jwt;
mod jwt_authenticator;
mod principal;
mod provisioner;
mod renewal;
pub mod schema;
#[cfg(test)]
mod tests;
mod token;

pub use approval::{Approved, approve};
pub use caller::Caller;
pub use credentials::{Credentials, generate_token_secret, has_jwt_format, has_token_secret_format, hash_token_secret};
pub use error::{AuthenticationError, AuthorizationError, GrantedValues, JwtError, ProvisionerMismatch};
pub use grant::{GrantSource, Permission, Scope};
pub use jwt::{JwksCache, is_loopback};
pub use jwt_authenticator::JwtAuthenticator;
pub use principal::PrincipalId;
pub use provisioner::ProvisionerSpec;
pub use renewal::RenewalPrincipal;
pub use schema::ProvisionerType;
pub use token::TokenSpec;
