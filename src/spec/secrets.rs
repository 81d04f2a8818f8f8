//! The `secrets` of a PUT request.

use zeroize::Zeroizing;

use super::field_error::FieldErrors;
use super::field_reader::FieldReader;
use super::schema;

/// Key material to import. It is write-only: no response repeats it.
#[derive(Clone, Default)]
pub struct Secrets {
    pub private_key: Option<Zeroizing<String>>,
    pub passphrase: Option<Zeroizing<String>>,
    pub pkcs12: Option<Zeroizing<String>>,
}

impl Secrets {
    pub(super) fn parse(body: &FieldReader) -> Self {
        let secrets = body.read_object("secrets", schema::Secrets::FIELDS);
        secrets.reject_conflicts("pkcs12", &["private_key"]);
        let read_secret = |key| secrets.read_str(key).map(|text| Zeroizing::new(text.to_owned()));
        Self {
            private_key: read_secret("private_key"),
            passphrase: read_secret("passphrase"),
            pkcs12: read_secret("pkcs12"),
        }
    }

    pub fn has_key(&self) -> bool {
        self.private_key.is_some() || self.pkcs12.is_some()
    }

    /// For a spec that is not an import. Ignoring a key silently could cause the caller to lose it.
    pub fn reject_if_present(&self, errors: &FieldErrors) {
        if self.has_key() || self.passphrase.is_some() {
            errors.add("secrets", "are accepted only for a certificate or an issuer with `\"import\": true`");
        }
    }
}
