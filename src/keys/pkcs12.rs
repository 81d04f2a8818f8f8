//! PKCS#12 export and import.

use aws_lc_rs::digest;
use base64::prelude::{BASE64_STANDARD, Engine};
use p12_keystore::{
    EncryptionAlgorithm, KeyStore, KeyStoreEntry, MacAlgorithm, Pkcs12Archive, Pkcs12Limits, PrivateKeyChain,
    error::Error as KeystoreError,
};

use super::{
    error::{Error, KeyContainer, PassphraseError, Pkcs12Error, Result},
    key_pair::KeyPair,
    private_key::PrivateKey,
};
use crate::pki::OrInternal;

/// A file specifies the cost of its key derivation. This limit on the sum over its parts takes a few seconds at most.
const MAX_TOTAL_ITERATIONS: u64 = 2_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pkcs12Encryption {
    /// AES-256 and SHA-256.
    Aes,
    /// 3DES and SHA-1, for software that lacks AES.
    Legacy,
}

pub(super) struct Pkcs12Content {
    /// In DER.
    pub certificates: Vec<Vec<u8>>,
    pub key: Option<PrivateKey>,
}

/// `chain_der` starts with the certificate of `key`.
pub fn export_pkcs12(
    alias: &str,
    key: &PrivateKey,
    chain_der: &[&[u8]],
    password: &str,
    encryption: Pkcs12Encryption,
) -> Result<Vec<u8>> {
    // The password is encoded as a NUL-terminated BMPString (RFC 7292 appendix B.1).
    if password.chars().any(|character| character == '\0' || character.len_utf16() > 1 || character == '\u{ffff}') {
        return Err(Error::Pkcs12Password);
    }
    let chain: std::result::Result<Vec<_>, _> =
        chain_der.iter().map(|der| p12_keystore::Certificate::from_der(der)).collect();
    let key_id = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, key.public_key().spki());
    let key = p12_keystore::PrivateKey::from_der(key.as_pkcs8()).or_internal("add a key to a PKCS#12 file")?;
    let entry = PrivateKeyChain::new(key_id.as_ref(), key, chain.or_internal("add a certificate to a PKCS#12 file")?);

    let mut store = KeyStore::new();
    store.add_entry(alias, KeyStoreEntry::PrivateKeyChain(entry));
    let (cipher, mac) = match encryption {
        Pkcs12Encryption::Aes => (EncryptionAlgorithm::PbeWithHmacSha256AndAes256, MacAlgorithm::HmacSha256),
        Pkcs12Encryption::Legacy => (EncryptionAlgorithm::PbeWithShaAnd3KeyTripleDesCbc, MacAlgorithm::HmacSha1),
    };
    let writer = store.writer(password).encryption_algorithm(cipher).mac_algorithm(mac);
    Ok(writer.write().or_internal("encode a PKCS#12 file")?)
}

pub(super) fn import_pkcs12(base64: &str, passphrase: Option<&str>) -> Result<Pkcs12Content> {
    let base64: String = base64.trim_start_matches('\u{feff}').split_whitespace().collect();
    let der = BASE64_STANDARD.decode(base64).map_err(|_| Pkcs12Error::NotBase64)?;
    let limits = Pkcs12Limits::default().max_kdf_cost(MAX_TOTAL_ITERATIONS).allow_scrypt(false);
    let archive = Pkcs12Archive::from_pkcs12_with_limits(&der, passphrase.unwrap_or_default(), &limits)
        .map_err(|error| convert_error(&error, passphrase))?;
    let key_pair = match archive.keys.as_slice() {
        [] => None,
        [bag] => Some(KeyPair::from_pkcs8(bag.key.as_der()).map_err(Pkcs12Error::PrivateKey)?),
        _ => return Err(Pkcs12Error::MultipleKeys.into()),
    };
    Ok(Pkcs12Content {
        certificates: archive.certs.iter().map(|bag| bag.cert.as_der().to_vec()).collect(),
        key: key_pair.as_ref().map(PrivateKey::from_key_pair).transpose()?,
    })
}

fn convert_error(error: &KeystoreError, passphrase: Option<&str>) -> Error {
    match error {
        KeystoreError::MacError(_) | KeystoreError::UnpadError | KeystoreError::Pkcs5Error(_) => match passphrase {
            Some(_) => PassphraseError::Incorrect(KeyContainer::Pkcs12).into(),
            None => PassphraseError::Missing(KeyContainer::Pkcs12).into(),
        },
        KeystoreError::InvalidParameters => {
            Pkcs12Error::KdfCostTooHigh { max_total_iterations: MAX_TOTAL_ITERATIONS }.into()
        }
        KeystoreError::UnsupportedEncryptionScheme | KeystoreError::UnsupportedMacAlgorithm => {
            Pkcs12Error::UnsupportedEncryption.into()
        }
        _ => Pkcs12Error::Malformed.into(),
    }
}
