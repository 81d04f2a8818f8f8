//! Encoding of the JSON records that database rows contain.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::error::{Error, Result};
use crate::pki::x509::Certificate;

pub fn encode(record: &impl Serialize) -> Result<String> {
    serde_json::to_string(record).map_err(Error::internal)
}

/// Also checks that the text decodes, because one undecodable record would fail lists and renewals for all callers.
pub fn encode_verified<T: Serialize + DeserializeOwned>(record: &T) -> Result<String> {
    let text = encode(record)?;
    decode::<T>(&text).map(|_| text)
}

pub fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|error| Error::internal(format_args!("a stored record cannot be decoded: {error}")))
}

/// Bytes that are serialized as base64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob(pub Vec<u8>);

impl From<&Certificate> for Blob {
    fn from(certificate: &Certificate) -> Self {
        Self(certificate.der().into())
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}
