//! Parsing and decrypting the private key formats that users provide.

use pkcs8::{
    EncryptedPrivateKeyInfoRef, SecretDocument,
    pkcs5::{EncryptionScheme, pbes2::Kdf},
};

use super::{
    error::{KeyContainer, PassphraseError, PrivateKeyError, Result},
    key_pair::KeyPair,
    openssh,
};
use crate::pki::pem::{self, Block};

const PKCS8_REMEDY: &str = "convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc -in OLD -out NEW`";
const OPENSSH_REMEDY: &str = "encrypt it again with `ssh-keygen -p -a 16 -Z aes256-ctr -f FILE`";

const MISSING_PASSPHRASE: PassphraseError = PassphraseError::Missing(KeyContainer::PrivateKey);
const INCORRECT_PASSPHRASE: PassphraseError = PassphraseError::Incorrect(KeyContainer::PrivateKey);

/// A key file specifies the cost of its key derivation function. Each limit corresponds to a few seconds at most.
struct KdfLimit {
    max: u64,
    unit: &'static str,
    remedy: &'static str,
}

const PBKDF2_LIMIT: KdfLimit = KdfLimit { max: 2_000_000, unit: "PBKDF2 iterations", remedy: PKCS8_REMEDY };
/// This also limits memory to 128 MiB.
const SCRYPT_LIMIT: KdfLimit =
    KdfLimit { max: 1 << 20, unit: "as its scrypt cost (N × r × p)", remedy: PKCS8_REMEDY };
const BCRYPT_LIMIT: KdfLimit = KdfLimit { max: 256, unit: "bcrypt rounds", remedy: OPENSSH_REMEDY };

impl KdfLimit {
    fn check_cost(self, cost: u64) -> Result<()> {
        let Self { max, unit, remedy } = self;
        if cost > max { Err(PrivateKeyError::KdfCostTooHigh { cost, unit, max, remedy }.into()) } else { Ok(()) }
    }
}

pub(super) fn parse_key_pair(text: &str, passphrase: Option<&str>) -> Result<KeyPair> {
    let Block { label, der } = find_key_block(text)?;
    Ok(match label.as_str() {
        "PRIVATE KEY" => KeyPair::from_pkcs8(&der),
        "RSA PRIVATE KEY" => KeyPair::from_pkcs1(&der),
        "EC PRIVATE KEY" => KeyPair::from_ec_der(&der),
        "ENCRYPTED PRIVATE KEY" => KeyPair::from_pkcs8(decrypt_pkcs8(&der, passphrase)?.as_bytes()),
        "OPENSSH PRIVATE KEY" => openssh::decode(&decrypt_openssh(&der, passphrase)?),
        "DSA PRIVATE KEY" => Err(PrivateKeyError::UnsupportedAlgorithm { name: "DSA" }),
        _ => Err(PrivateKeyError::UnsupportedFormat { format: "this type of PEM key", remedy: PKCS8_REMEDY }),
    }?)
}

fn find_key_block(text: &str) -> std::result::Result<Block, PrivateKeyError> {
    if let Some(error) = detect_unsupported_format(text) {
        return Err(error);
    }
    let mut keys = pem::decode(text)?.into_iter().filter(Block::is_private_key);
    match (keys.next(), keys.next()) {
        (Some(key), None) => Ok(key),
        (Some(_), Some(_)) => Err(PrivateKeyError::MultipleKeys),
        (None, _) => Err(PrivateKeyError::NotFound),
    }
}

fn detect_unsupported_format(text: &str) -> Option<PrivateKeyError> {
    let (format, remedy) = if text.contains("Proc-Type:") {
        ("legacy PEM encryption (Proc-Type)", PKCS8_REMEDY)
    } else if text.contains("PuTTY-User-Key-File") {
        ("PuTTY's format", "convert it with `puttygen OLD -O private-openssh-new -o NEW`")
    } else if text.contains("BEGIN SSH2 ENCRYPTED PRIVATE KEY") {
        ("the ssh.com format", "convert it with `ssh-keygen -i -f OLD > NEW`")
    } else {
        return None;
    };
    Some(PrivateKeyError::UnsupportedFormat { format, remedy })
}

fn decrypt_pkcs8(der: &[u8], passphrase: Option<&str>) -> Result<SecretDocument> {
    const UNSUPPORTED: PrivateKeyError = PrivateKeyError::UnsupportedFormat {
        format: "encryption other than PBES2 with AES or 3DES",
        remedy: PKCS8_REMEDY,
    };
    let info = EncryptedPrivateKeyInfoRef::try_from(der).map_err(|_| UNSUPPORTED)?;
    let EncryptionScheme::Pbes2(parameters) = &info.encryption_algorithm else { return Err(UNSUPPORTED.into()) };
    match &parameters.kdf {
        Kdf::Pbkdf2(kdf) => PBKDF2_LIMIT.check_cost(kdf.iteration_count.into())?,
        // pkcs5 panics on N = 0, and a zero factor would hide the other factors from the limit.
        Kdf::Scrypt(kdf) if kdf.cost_parameter > 1 && kdf.block_size > 0 && kdf.parallelization > 0 => {
            let cost = kdf.cost_parameter.saturating_mul(u64::from(kdf.block_size) * u64::from(kdf.parallelization));
            SCRYPT_LIMIT.check_cost(cost)?;
        }
        _ => return Err(UNSUPPORTED.into()),
    }
    Ok(info.decrypt(passphrase.ok_or(MISSING_PASSPHRASE)?).map_err(|_| INCORRECT_PASSPHRASE)?)
}

fn decrypt_openssh(bytes: &[u8], passphrase: Option<&str>) -> Result<ssh_key::PrivateKey> {
    let remedy = OPENSSH_REMEDY;
    let key = ssh_key::PrivateKey::from_bytes(bytes).map_err(|_| PrivateKeyError::MalformedOpenSsh { remedy })?;
    if !key.is_encrypted() {
        return Ok(key);
    }
    if key.cipher().as_str() == "3des-cbc" {
        return Err(PrivateKeyError::UnsupportedFormat { format: "an OpenSSH key encrypted with 3DES", remedy }.into());
    }
    if let ssh_key::Kdf::Bcrypt { rounds, .. } = key.kdf() {
        BCRYPT_LIMIT.check_cost((*rounds).into())?;
    }
    Ok(key.decrypt(passphrase.ok_or(MISSING_PASSPHRASE)?).map_err(|_| INCORRECT_PASSPHRASE)?)
}
