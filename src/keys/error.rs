//! Errors of this module. Messages state the cause and the remedy, and never contain key material.

use std::fmt;

use crate::pki::{self, MalformedPem};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    PrivateKey(#[from] PrivateKeyError),
    #[error(transparent)]
    Pkcs12(#[from] Pkcs12Error),
    #[error(transparent)]
    Passphrase(#[from] PassphraseError),
    #[error("a PKCS#12 password cannot contain NUL or characters such as emoji")]
    Pkcs12Password,
    #[error(transparent)]
    Encryption(#[from] EncryptionError),
    #[error(transparent)]
    Pki(#[from] pki::Error),
}

impl Error {
    /// The path of the request field that caused the error, or `None` for an internal error.
    pub fn field(&self) -> Option<&'static str> {
        match self {
            Self::PrivateKey(_) => Some("secrets.private_key"),
            Self::Pkcs12(_) => Some("secrets.pkcs12"),
            Self::Passphrase(_) => Some("secrets.passphrase"),
            Self::Pkcs12Password => Some("password"),
            Self::Encryption(_) => None,
            Self::Pki(error) => error.field(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PrivateKeyError {
    #[error(transparent)]
    Pem(#[from] MalformedPem),
    #[error(
        "there is no private key in PEM or OpenSSH format; send the key file's text, not its path or its public key, \
         and convert DER with `openssl pkey -inform DER -in OLD -out NEW`"
    )]
    NotFound,
    #[error("there is more than one private key; send only one")]
    MultipleKeys,
    #[error("{format} is not supported; {remedy}")]
    UnsupportedFormat { format: &'static str, remedy: &'static str },
    #[error("the key requires {cost} {unit} and the limit is {max}; {remedy}")]
    KdfCostTooHigh { cost: u64, unit: &'static str, max: u64, remedy: &'static str },
    #[error("the OpenSSH key is malformed or its cipher is unknown; {remedy}")]
    MalformedOpenSsh { remedy: &'static str },
    #[error("the key is malformed, or its components are inconsistent; check it with `openssl pkey -check -in FILE`")]
    Malformed,
    #[error("RSA keys must have 2,048 to 8,192 bits; generate a new one with `openssl genpkey -algorithm RSA`")]
    RsaKeySize,
    #[error(
        "the key is malformed, or on a curve other than P-256, P-384 and P-521; check it with `openssl pkey -text_pub`"
    )]
    UnsupportedCurve,
    #[error("{name} keys are not supported and cannot be converted; generate a new ECDSA, Ed25519 or RSA key")]
    UnsupportedAlgorithm { name: &'static str },
    #[error(
        "the key does not match the certificate \"{subject}\"; `openssl pkey -pubout` and `openssl x509 -noout \
         -pubkey` must print the same public key"
    )]
    CertificateMismatch { subject: String },
}

const UNPACK_HINT: &str =
    "unpack it with `openssl pkcs12 -legacy -nodes -in FILE` and send `certificate` and `private_key`";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Pkcs12Error {
    #[error("send `private_key` or `pkcs12`, not both")]
    ConflictsWithPrivateKey,
    #[error("this is not base64; encode the file with `openssl base64 -A -in FILE`")]
    NotBase64,
    #[error(
        "this is not a DER-encoded PKCS#12 file; convert a JKS with `keytool -importkeystore -deststoretype pkcs12`, \
         or {UNPACK_HINT}"
    )]
    Malformed,
    #[error("the file's cipher or MAC is not supported; {UNPACK_HINT}")]
    UnsupportedEncryption,
    #[error(
        "the file requires scrypt, or more iterations than the limit (1000000 per part, {max_total_iterations} in \
         total); {UNPACK_HINT}"
    )]
    KdfCostTooHigh { max_total_iterations: u64 },
    #[error("the file contains more than one key; extract one with `keytool -importkeystore -srcalias ALIAS`")]
    MultipleKeys,
    #[error(transparent)]
    PrivateKey(PrivateKeyError),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PassphraseError {
    #[error("the {0} is encrypted; send its passphrase")]
    Missing(KeyContainer),
    #[error("the passphrase does not decrypt the {0}; check it, including any trailing line break")]
    Incorrect(KeyContainer),
}

/// What a passphrase protects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyContainer {
    PrivateKey,
    Pkcs12,
}

impl fmt::Display for KeyContainer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PrivateKey => "private key",
            Self::Pkcs12 => "PKCS#12 file",
        })
    }
}

/// A failure to encrypt or decrypt under the master key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum EncryptionError {
    #[error("cannot decrypt a private key: it was encrypted under another master key")]
    UnknownMasterKey,
    #[error("cannot decrypt a private key: the ciphertext is corrupt, or belongs to another row")]
    InvalidCiphertext,
    #[error("cannot encrypt a private key")]
    EncryptionFailed,
}
