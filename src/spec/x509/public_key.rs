//! A caller's public key, and the interface for parsing one from PEM.

use std::{collections::BTreeSet, fmt::Display};

use super::san::San;
use super::subject::Subject;
use crate::spec::{Digest, KeyAlgorithm, KeyId, KeyType};

pub const DEFAULT_KEY_ALGORITHM: KeyAlgorithm = KeyAlgorithm::EcdsaP256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    spki: Vec<u8>,
    key_type: KeyType,
}

impl PublicKey {
    /// `spki` must be the key's canonical `SubjectPublicKeyInfo`, so that equal keys have equal bytes.
    pub fn new(spki: Vec<u8>, key_type: KeyType) -> Self {
        Self { spki, key_type }
    }

    pub fn spki(&self) -> &[u8] {
        &self.spki
    }

    pub fn key_type(&self) -> KeyType {
        self.key_type
    }

    pub fn id(&self) -> KeyId {
        KeyId(Digest::of(&self.spki))
    }
}

/// The parts of a CSR that are used. Everything else that it requests is ignored.
pub struct Csr<E> {
    pub key: PublicKey,
    /// An error here is reported only if the spec has no names.
    pub names: Result<CsrNames, E>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct CsrNames {
    pub subject: Subject,
    pub sans: BTreeSet<San>,
}

/// Whether a key's validity and a CSR's signature must be verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verification {
    Required,
    /// The stored spec contains the same text, which was verified when that spec was accepted.
    AlreadyDone,
}

/// The parsing and cryptography that normalization needs from the `pki` layer.
pub trait KeyParser {
    /// Displayed to the caller as the message of a field error.
    type Error: Display;

    fn parse_public_key(&self, pem: &str, verification: Verification) -> Result<PublicKey, Self::Error>;
    fn parse_csr(&self, pem: &str, verification: Verification) -> Result<Csr<Self::Error>, Self::Error>;
}
