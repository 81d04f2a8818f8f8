//! The values in the spec of an OpenSSH certificate.

mod cert_type;
mod options;
mod profile;
mod public_key;

pub use cert_type::CertType;
pub use options::{OptionEffect, OptionError, Options, SshOption};
pub use profile::{PrincipalError, Profile, normalize_principal};
pub use public_key::{DEFAULT_KEY_ALGORITHM, PublicKey, PublicKeyError};
