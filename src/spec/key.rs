//! Key types, key algorithms and key ids.

use std::{fmt, ops::RangeInclusive};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::macros::{keyword_schema, keywords};

/// Declares `KeyType` and `KeyAlgorithm` from one table, with a row for each key type.
macro_rules! key_types {
    ($($key_type:ident {
        encipherment: $encipherment:literal, key_agreement: $key_agreement:literal,
        cpu_intensive: $cpu_intensive:literal,
        algorithms: [$($algorithm:ident = $keyword:literal),+]
    })+) => {
        /// The type of any key that is certified or signs here, whether generated or provided.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum KeyType { $($key_type),+ }

        impl KeyType {
            pub fn supports_encipherment(self) -> bool {
                match self { $(Self::$key_type => $encipherment),+ }
            }

            pub fn supports_key_agreement(self) -> bool {
                match self { $(Self::$key_type => $key_agreement),+ }
            }

            /// Returns true if generating a key or signing with it is too slow to run on an async worker thread.
            pub fn is_cpu_intensive(self) -> bool {
                match self { $(Self::$key_type => $cpu_intensive),+ }
            }
        }

        keywords! {
            /// The type and size of a key that the server can generate.
            KeyAlgorithm { $($($algorithm = $keyword),+),+ }
        }

        impl KeyAlgorithm {
            pub fn key_type(self) -> KeyType {
                match self { $($(Self::$algorithm)|+ => KeyType::$key_type),+ }
            }
        }
    };
}

// The permitted key usages are from RFC 3279 section 2.3.1, RFC 8813 section 3 and RFC 8410 section 5.
key_types! {
    P256    { encipherment: false, key_agreement: true,  cpu_intensive: false, algorithms: [EcdsaP256 = "ecdsa-p256"] }
    P384    { encipherment: false, key_agreement: true,  cpu_intensive: false, algorithms: [EcdsaP384 = "ecdsa-p384"] }
    P521    { encipherment: false, key_agreement: true,  cpu_intensive: false, algorithms: [EcdsaP521 = "ecdsa-p521"] }
    Ed25519 { encipherment: false, key_agreement: false, cpu_intensive: false, algorithms: [Ed25519 = "ed25519"] }
    Rsa     { encipherment: true,  key_agreement: false, cpu_intensive: true,
              algorithms: [Rsa2048 = "rsa-2048", Rsa3072 = "rsa-3072", Rsa4096 = "rsa-4096"] }
}
keyword_schema!(KeyAlgorithm, "KeyAlgorithm");

/// The accepted modulus sizes of a provided RSA key.
const RSA_BITS: RangeInclusive<usize> = 2048..=8192;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("is an RSA key of {bits} bits: {} to {} are accepted", RSA_BITS.start(), RSA_BITS.end())]
pub struct RsaSizeError {
    pub bits: usize,
}

impl KeyType {
    pub fn check_rsa_bits(bits: usize) -> Result<(), RsaSizeError> {
        if RSA_BITS.contains(&bits) { Ok(()) } else { Err(RsaSizeError { bits }) }
    }
}

/// The SHA-256 digest of a public key's canonical encoding, displayed in the format of `ssh-keygen -l`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KeyId(pub Digest);

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SHA256:{}", BASE64_STANDARD_NO_PAD.encode(self.0.0))
    }
}
