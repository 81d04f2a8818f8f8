//! The identifiers and library parameters of each supported key type.

use aws_lc_rs::signature::{self as aws_lc, EcdsaSigningAlgorithm, VerificationAlgorithm};
use ssh_key::{EcdsaCurve, HashAlg};

use super::oid::{self, Arcs};
use crate::spec::KeyType;

/// A signature algorithm with its hash function. RSA uses PKCS#1 v1.5 padding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SignatureScheme {
    EcdsaP256Sha256,
    EcdsaP384Sha384,
    EcdsaP521Sha512,
    Ed25519,
    RsaSha256,
    RsaSha512,
}

pub struct Algorithm {
    pub key_type: KeyType,
    /// `None` unless the key type is ECDSA.
    pub curve: Option<Curve>,
    pub x509_scheme: SignatureScheme,
    /// Identifies the key type and `x509_scheme` to rcgen.
    pub rcgen: &'static rcgen::SignatureAlgorithm,
    pub ssh_scheme: SignatureScheme,
    /// Identifies `ssh_scheme` to ssh-key.
    pub ssh: ssh_key::Algorithm,
    /// The verifier for `x509_scheme`.
    pub verifier: Verifier,
    /// The verifiers for other signatures that are accepted in CSRs and imported certificates.
    other_verifiers: &'static [Verifier],
}

pub struct Curve {
    pub oid: Arcs,
    pub signing: &'static EcdsaSigningAlgorithm,
}

pub struct Verifier {
    pub signature_oid: Arcs,
    pub algorithm: &'static dyn VerificationAlgorithm,
}

static P256: Algorithm = Algorithm {
    key_type: KeyType::P256,
    curve: Some(Curve { oid: oid::P256, signing: &aws_lc::ECDSA_P256_SHA256_ASN1_SIGNING }),
    x509_scheme: SignatureScheme::EcdsaP256Sha256,
    rcgen: &rcgen::PKCS_ECDSA_P256_SHA256,
    ssh_scheme: SignatureScheme::EcdsaP256Sha256,
    ssh: ssh_key::Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 },
    verifier: Verifier { signature_oid: oid::ECDSA_SHA256, algorithm: &aws_lc::ECDSA_P256_SHA256_ASN1 },
    other_verifiers: &[
        Verifier { signature_oid: oid::ECDSA_SHA1, algorithm: &aws_lc::ECDSA_P256_SHA1_ASN1 },
        Verifier { signature_oid: oid::ECDSA_SHA384, algorithm: &aws_lc::ECDSA_P256_SHA384_ASN1 },
        Verifier { signature_oid: oid::ECDSA_SHA512, algorithm: &aws_lc::ECDSA_P256_SHA512_ASN1 },
    ],
};

static P384: Algorithm = Algorithm {
    key_type: KeyType::P384,
    curve: Some(Curve { oid: oid::P384, signing: &aws_lc::ECDSA_P384_SHA384_ASN1_SIGNING }),
    x509_scheme: SignatureScheme::EcdsaP384Sha384,
    rcgen: &rcgen::PKCS_ECDSA_P384_SHA384,
    ssh_scheme: SignatureScheme::EcdsaP384Sha384,
    ssh: ssh_key::Algorithm::Ecdsa { curve: EcdsaCurve::NistP384 },
    verifier: Verifier { signature_oid: oid::ECDSA_SHA384, algorithm: &aws_lc::ECDSA_P384_SHA384_ASN1 },
    other_verifiers: &[
        Verifier { signature_oid: oid::ECDSA_SHA256, algorithm: &aws_lc::ECDSA_P384_SHA256_ASN1 },
        Verifier { signature_oid: oid::ECDSA_SHA512, algorithm: &aws_lc::ECDSA_P384_SHA512_ASN1 },
    ],
};

static P521: Algorithm = Algorithm {
    key_type: KeyType::P521,
    curve: Some(Curve { oid: oid::P521, signing: &aws_lc::ECDSA_P521_SHA512_ASN1_SIGNING }),
    x509_scheme: SignatureScheme::EcdsaP521Sha512,
    rcgen: &rcgen::PKCS_ECDSA_P521_SHA512,
    ssh_scheme: SignatureScheme::EcdsaP521Sha512,
    ssh: ssh_key::Algorithm::Ecdsa { curve: EcdsaCurve::NistP521 },
    verifier: Verifier { signature_oid: oid::ECDSA_SHA512, algorithm: &aws_lc::ECDSA_P521_SHA512_ASN1 },
    other_verifiers: &[
        Verifier { signature_oid: oid::ECDSA_SHA256, algorithm: &aws_lc::ECDSA_P521_SHA256_ASN1 },
        Verifier { signature_oid: oid::ECDSA_SHA384, algorithm: &aws_lc::ECDSA_P521_SHA384_ASN1 },
    ],
};

static ED25519: Algorithm = Algorithm {
    key_type: KeyType::Ed25519,
    curve: None,
    x509_scheme: SignatureScheme::Ed25519,
    rcgen: &rcgen::PKCS_ED25519,
    ssh_scheme: SignatureScheme::Ed25519,
    ssh: ssh_key::Algorithm::Ed25519,
    verifier: Verifier { signature_oid: oid::ED25519, algorithm: &aws_lc::ED25519 },
    other_verifiers: &[],
};

static RSA: Algorithm = Algorithm {
    key_type: KeyType::Rsa,
    curve: None,
    x509_scheme: SignatureScheme::RsaSha256,
    rcgen: &rcgen::PKCS_RSA_SHA256,
    ssh_scheme: SignatureScheme::RsaSha512,
    ssh: ssh_key::Algorithm::Rsa { hash: Some(HashAlg::Sha512) },
    verifier: Verifier { signature_oid: oid::RSA_SHA256, algorithm: &aws_lc::RSA_PKCS1_2048_8192_SHA256 },
    other_verifiers: &[
        // Old roots and Windows CSRs are self-signed with SHA-1, where a collision gains an attacker nothing.
        Verifier { signature_oid: oid::RSA_SHA1, algorithm: &aws_lc::RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY },
        Verifier { signature_oid: oid::RSA_SHA384, algorithm: &aws_lc::RSA_PKCS1_2048_8192_SHA384 },
        Verifier { signature_oid: oid::RSA_SHA512, algorithm: &aws_lc::RSA_PKCS1_2048_8192_SHA512 },
    ],
};

impl Algorithm {
    pub fn from_key_type(key_type: KeyType) -> &'static Self {
        match key_type {
            KeyType::P256 => &P256,
            KeyType::P384 => &P384,
            KeyType::P521 => &P521,
            KeyType::Ed25519 => &ED25519,
            KeyType::Rsa => &RSA,
        }
    }

    pub fn iter_ecdsa() -> impl Iterator<Item = &'static Self> {
        [&P256, &P384, &P521].into_iter()
    }

    pub fn find_verifier(&self, signature_oid: &[u64]) -> Option<&Verifier> {
        std::iter::once(&self.verifier)
            .chain(self.other_verifiers)
            .find(|verifier| verifier.signature_oid == signature_oid)
    }
}
