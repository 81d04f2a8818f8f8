//! OpenSSH certificates and key revocation lists.

mod certificate;
mod krl;
mod public_key;
mod wire;

pub(crate) use self::public_key::{to_key_data, to_ssh_public_key};
pub use self::{
    certificate::{CertificateTemplate, format_certificate, parse_certified_key, sign_certificate},
    krl::{KrlSection, encode_krl},
};
