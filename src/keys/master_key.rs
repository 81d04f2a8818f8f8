//! Encryption under the master key with AES-256-GCM. The associated data binds a ciphertext to its database row.
//!
//! An encrypted value consists of the master key's ID, the nonce, the ciphertext and the tag.

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hmac,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use zeroize::Zeroizing;

use super::error::EncryptionError;
use crate::pki::random;

/// Identifies a master key without revealing it.
pub type MasterKeyId = [u8; 8];

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("it is not a master key: expected 32 bytes in base64, as `steadycert master-key new` writes them")]
pub struct InvalidMasterKey;

pub struct MasterKey {
    id: MasterKeyId,
    cipher: LessSafeKey,
}

impl MasterKey {
    /// Returns a new key as one line of a master key file.
    pub fn generate() -> Zeroizing<String> {
        Zeroizing::new(BASE64_STANDARD.encode(Zeroizing::new(random::generate_bytes::<32>())) + "\n")
    }

    fn parse(base64: &str) -> Result<Self, InvalidMasterKey> {
        let secret = Zeroizing::new(BASE64_STANDARD.decode(base64).map_err(|_| InvalidMasterKey)?);
        let cipher = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &secret).map_err(|_| InvalidMasterKey)?);
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &secret), b"steadycert master key id");
        Ok(Self { id: *tag.as_ref().first_chunk().ok_or(InvalidMasterKey)?, cipher })
    }

    pub(super) fn id(&self) -> MasterKeyId {
        self.id
    }

    pub(super) fn encrypt(&self, associated_data: &str, plaintext: &[u8]) -> Result<Vec<u8>, EncryptionError> {
        let nonce = random::generate_bytes::<NONCE_LEN>();
        let mut buffer = Zeroizing::new(plaintext.to_vec());
        let tag = self
            .cipher
            .seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), Aad::from(associated_data), &mut buffer)
            .map_err(|_| EncryptionError::EncryptionFailed)?;
        Ok([&self.id[..], &nonce, &buffer, tag.as_ref()].concat())
    }
}

/// The keys of a master key file, one per line. Each rotation appends one, so the newest is last.
pub struct Keyring(Vec<MasterKey>);

impl Keyring {
    pub fn parse(text: &str) -> Result<Self, InvalidMasterKey> {
        let lines = text.trim_start_matches('\u{feff}').split_whitespace();
        let keys = lines.map(MasterKey::parse).collect::<Result<Vec<_>, _>>()?;
        if keys.is_empty() { Err(InvalidMasterKey) } else { Ok(Self(keys)) }
    }

    pub(super) fn newest_key(&self) -> Option<&MasterKey> {
        self.0.last()
    }

    pub(super) fn find_key(&self, id: &[u8]) -> Option<&MasterKey> {
        self.0.iter().find(|key| key.id == id)
    }

    pub(super) fn decrypt(
        &self,
        associated_data: &str,
        encrypted: &[u8],
    ) -> Result<Zeroizing<Vec<u8>>, EncryptionError> {
        let (id, rest): (&MasterKeyId, _) = encrypted.split_first_chunk().ok_or(EncryptionError::InvalidCiphertext)?;
        let (nonce, ciphertext) = rest.split_first_chunk().ok_or(EncryptionError::InvalidCiphertext)?;
        let key = self.find_key(id).ok_or(EncryptionError::UnknownMasterKey)?;
        let mut buffer = Zeroizing::new(ciphertext.to_vec());
        let plaintext_length = key
            .cipher
            .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(associated_data), &mut buffer)
            .map_err(|_| EncryptionError::InvalidCiphertext)?
            .len();
        buffer.truncate(plaintext_length);
        Ok(buffer)
    }
}

/// Returns the ID of the master key that encrypted a value, or `None` if `encrypted` is too short to contain one.
pub fn get_master_key_id(encrypted: &[u8]) -> Option<MasterKeyId> {
    encrypted.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decryption_requires_the_same_associated_data_and_master_key() {
        let keyring = Keyring::parse(&format!("\u{feff}{}\r\n", MasterKey::generate().trim())).unwrap();
        let encrypted = keyring.newest_key().unwrap().encrypt("row 1", b"secret").unwrap();
        assert_eq!(*keyring.decrypt("row 1", &encrypted).unwrap(), b"secret");
        assert_eq!(keyring.decrypt("row 2", &encrypted), Err(EncryptionError::InvalidCiphertext));
        let other_keyring = Keyring::parse(&MasterKey::generate()).unwrap();
        assert_eq!(other_keyring.decrypt("row 1", &encrypted), Err(EncryptionError::UnknownMasterKey));
    }
}
