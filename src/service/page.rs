//! Pagination. Cursors are encrypted, because a scan can stop at a row that belongs to another tenant.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Serialize, de::DeserializeOwned};

use super::error::{Error, Result};
use super::record;
use crate::keys::KeyEncryptor;

const CURSOR_ASSOCIATED_DATA: &str = "cursor";

pub struct PageRequest {
    pub limit: usize,
    pub after: Option<String>,
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl PageRequest {
    /// Returns `None` for the first page.
    pub(super) fn decode_cursor<C: DeserializeOwned>(&self, encryptor: &KeyEncryptor) -> Result<Option<C>> {
        let decode = |cursor: &String| {
            let ciphertext = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?;
            serde_json::from_slice(&encryptor.decrypt(CURSOR_ASSOCIATED_DATA, &ciphertext).ok()?).ok()
        };
        let invalid = || Error::parameter("after", "is not a cursor of this list: pass `next` from the previous page");
        self.after.as_ref().map(|cursor| decode(cursor).ok_or_else(invalid)).transpose()
    }
}

impl<T> Page<T> {
    pub(super) fn new(items: Vec<T>, next: Option<impl Serialize>, encryptor: &KeyEncryptor) -> Result<Self> {
        let encode = |cursor| {
            let ciphertext = encryptor.encrypt(CURSOR_ASSOCIATED_DATA, record::encode(&cursor)?.as_bytes())?;
            Result::Ok(BASE64_URL_SAFE_NO_PAD.encode(ciphertext))
        };
        Ok(Self { items, next: next.map(encode).transpose()? })
    }
}
