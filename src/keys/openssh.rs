//! Conversion between OpenSSH private keys and [`KeyPair`].

use aws_lc_rs::{
    encoding::{AsBigEndian, Curve25519SeedBin, EcPrivateKeyBin},
    rsa::{KeyPairComponents, PublicKeyComponents},
    signature::{Ed25519KeyPair, RsaKeyPair},
};
use pkcs8::PrivateKeyInfoRef;
use ssh_key::{
    LineEnding, Mpint,
    private::{EcdsaKeypair, Ed25519Keypair, Ed25519PrivateKey, KeypairData, RsaKeypair, RsaPrivateKey},
    public::{EcdsaPublicKey, KeyData, RsaPublicKey},
};
use x509_parser::num_bigint::BigUint;
use zeroize::Zeroizing;

use super::{error::PrivateKeyError, key_pair::KeyPair};
use crate::{
    pki::{algorithm::Algorithm, der, ssh::to_key_data},
    spec::x509::PublicKey,
};

pub(super) fn encode(key_pair: &KeyPair, public_key: &PublicKey, comment: &str) -> anyhow::Result<String> {
    let data = match (key_pair, to_key_data(public_key)?) {
        (KeyPair::Ed25519(pair), KeyData::Ed25519(public)) => {
            let seed: Curve25519SeedBin = pair.seed()?.as_be_bytes()?;
            KeypairData::Ed25519(Ed25519Keypair { public, private: Ed25519PrivateKey::try_from(seed.as_ref())? })
        }
        (KeyPair::Ecdsa { pair, .. }, KeyData::Ecdsa(public)) => {
            let scalar: EcPrivateKeyBin = pair.private_key().as_be_bytes()?;
            KeypairData::Ecdsa(encode_ecdsa(public, scalar.as_ref())?)
        }
        (KeyPair::Rsa(_), KeyData::Rsa(public)) => KeypairData::Rsa(encode_rsa(public, &key_pair.to_pkcs8()?)?),
        _ => anyhow::bail!("the private key and the public key have different types"),
    };
    // `ssh-keygen -y` prints the comment, where a line break would start a second authorized key.
    let key = ssh_key::PrivateKey::new(data, comment.replace(char::is_control, " "))?;
    Ok(key.to_openssh(LineEnding::LF)?.to_string())
}

pub(super) fn decode(key: &ssh_key::PrivateKey) -> Result<KeyPair, PrivateKeyError> {
    let unsupported = |name| Err(PrivateKeyError::UnsupportedAlgorithm { name });
    match key.key_data() {
        KeypairData::Ed25519(pair) => {
            Ok(KeyPair::Ed25519(Ed25519KeyPair::from_seed_and_public_key(pair.private.as_ref(), pair.public.as_ref())?))
        }
        KeypairData::Ecdsa(pair) => {
            let algorithm = Algorithm::iter_ecdsa()
                .find(|algorithm| algorithm.ssh == pair.algorithm())
                .ok_or(PrivateKeyError::UnsupportedCurve)?;
            KeyPair::from_ec_components(algorithm, pair.private_key_bytes(), pair.public_key_bytes())
        }
        KeypairData::Rsa(pair) => decode_rsa(pair),
        KeypairData::Dsa(_) => unsupported("DSA"),
        KeypairData::SkEd25519(_) | KeypairData::SkEcdsaSha2NistP256(_) => unsupported("FIDO (sk-)"),
        _ => unsupported("such"),
    }
}

fn encode_ecdsa(public: EcdsaPublicKey, scalar: &[u8]) -> anyhow::Result<EcdsaKeypair> {
    use EcdsaKeypair::{NistP256, NistP384, NistP521};
    Ok(match public {
        EcdsaPublicKey::NistP256(public) => NistP256 { public, private: <[u8; 32]>::try_from(scalar)?.into() },
        EcdsaPublicKey::NistP384(public) => NistP384 { public, private: <[u8; 48]>::try_from(scalar)?.into() },
        EcdsaPublicKey::NistP521(public) => NistP521 { public, private: <[u8; 66]>::try_from(scalar)?.into() },
    })
}

fn encode_rsa(public: RsaPublicKey, pkcs8: &[u8]) -> anyhow::Result<RsaKeypair> {
    // RFC 8017 appendix A.1.2.
    let [_version, _n, _e, d, p, q, _dp, _dq, q_inverse] =
        der::parse_integers(PrivateKeyInfoRef::try_from(pkcs8)?.private_key.as_bytes())?;
    let [d, q_inverse, p, q] = [d, q_inverse, p, q].map(|integer| Mpint::from_bytes(&integer));
    Ok(RsaKeypair::new(public, RsaPrivateKey::new(d?, q_inverse?, p?, q?)?)?)
}

fn decode_rsa(pair: &RsaKeypair) -> Result<KeyPair, PrivateKeyError> {
    let (public, private) = (pair.public(), pair.private());
    // OpenSSH omits d mod (p - 1) and d mod (q - 1). aws-lc requires and validates them.
    let compute_crt_exponent = |prime: &Mpint| {
        let prime = BigUint::from_bytes_be(prime.as_bytes());
        if prime.bits() < 2 {
            return Err(PrivateKeyError::Malformed);
        }
        Ok(Zeroizing::new((BigUint::from_bytes_be(private.d().as_bytes()) % (prime - 1u8)).to_bytes_be()))
    };
    let (dp, dq) = (compute_crt_exponent(private.p())?, compute_crt_exponent(private.q())?);
    Ok(KeyPair::Rsa(RsaKeyPair::from_components(&KeyPairComponents {
        public_key: PublicKeyComponents { n: public.n().as_bytes(), e: public.e().as_bytes() },
        d: private.d().as_bytes(),
        p: private.p().as_bytes(),
        q: private.q().as_bytes(),
        dP: dp.as_slice(),
        dQ: dq.as_slice(),
        qInv: private.iqmp().as_bytes(),
    })?))
}
