//! Conversion of a `SubjectPublicKeyInfo` to an OpenSSH public key.

use pkcs8::SubjectPublicKeyInfoRef;
use ssh_key::{
    Mpint,
    public::{EcdsaPublicKey, Ed25519PublicKey, KeyData, RsaPublicKey},
};

use crate::{
    pki::{OrInternal, Result, der},
    spec::{KeyType, ssh, x509},
};

const OPERATION: &str = "convert a public key to OpenSSH format";

pub fn to_ssh_public_key(key: &x509::PublicKey) -> Result<ssh::PublicKey> {
    ssh::PublicKey::new(to_key_data(key)?).or_internal(OPERATION)
}

pub fn to_key_data(key: &x509::PublicKey) -> Result<KeyData> {
    let convert = || -> anyhow::Result<KeyData> {
        let key_bytes = SubjectPublicKeyInfoRef::try_from(key.spki())?.subject_public_key.raw_bytes();
        Ok(match key.key_type() {
            KeyType::Ed25519 => Ed25519PublicKey::try_from(key_bytes)?.into(),
            KeyType::P256 | KeyType::P384 | KeyType::P521 => EcdsaPublicKey::from_sec1_bytes(key_bytes)?.into(),
            KeyType::Rsa => {
                let [modulus, exponent] = der::parse_integers(key_bytes)?;
                RsaPublicKey::new(Mpint::from_bytes(&exponent)?, Mpint::from_bytes(&modulus)?)?.into()
            }
        })
    };
    convert().or_internal(OPERATION)
}
