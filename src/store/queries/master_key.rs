//! Master key rotation: switches the database's master key and replaces the certificates' encrypted keys.

use crate::spec::Name;
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::kind::Kind;
use crate::store::sql::{Bind, MAX_ROWS, Row, any_of, sql, values};
use crate::store::write::{Precondition, Write};

pub struct KeyEncryptionRow {
    pub name: Name,
    /// The master key that encrypts the certificate's private key, or `None` if no private key is stored.
    pub master_key_id: Option<Vec<u8>>,
}

pub struct ReencryptedKey {
    pub name: Name,
    pub old_ciphertext: Vec<u8>,
    pub new_ciphertext: Vec<u8>,
}

impl Store {
    /// Returns the names after `after_name` in order, each with its master key id.
    pub async fn list_key_encryption(
        &self,
        kind: Kind,
        after_name: &str,
        limit: usize,
    ) -> Result<Vec<KeyEncryptionRow>> {
        let query =
            "SELECT name, substr(sealed_key, 1, 8) FROM certificates WHERE kind = ? AND name > ? ORDER BY name LIMIT ?";
        let decode = |row: &mut Row| Ok(KeyEncryptionRow { name: row.parse()?, master_key_id: row.read()? });
        self.fetch_all(sql!(query, kind, after_name, limit), decode).await
    }
}

impl Write {
    /// Makes `new_id` the master key that encrypts new secrets. Requires that `old_id` is the current one.
    pub fn replace_master_key(&mut self, old_id: Option<&[u8]>, new_id: &[u8]) {
        self.require(Precondition::MasterKeyId(old_id.map(Vec::from)));
        let update = "UPDATE meta SET master_key = ?, issuer_epoch = issuer_epoch + 1 WHERE id = 1";
        self.statements.push(sql!(update, new_id));
    }

    /// Requires that `master_key_id` is the current master key. Skips a row that no longer contains `old_ciphertext`.
    /// Updated rows get a new revision, so that a concurrent PUT cannot write the old ciphertext back.
    pub fn replace_encrypted_keys(&mut self, kind: Kind, master_key_id: &[u8], keys: &[ReencryptedKey]) {
        self.require(Precondition::MasterKeyId(Some(master_key_id.into())));
        for chunk in keys.chunks(MAX_ROWS) {
            let rows = chunk.iter().map(|key| values![&key.name, &key.old_ciphertext, &key.new_ciphertext]);
            // The names are bound twice. Without the membership test, SQLite scans the whole table.
            self.statements.push(sql!(
                "WITH reencrypted (name, old_key, new_key) AS (?)
                 UPDATE certificates SET sealed_key = reencrypted.new_key, revision = revision + 1 FROM reencrypted
                 WHERE kind = ? AND certificates.name ? AND certificates.name = reencrypted.name
                   AND sealed_key = old_key",
                Bind::Rows(rows.collect()),
                kind,
                any_of(chunk.iter().map(|key| &key.name))
            ));
        }
    }
}
