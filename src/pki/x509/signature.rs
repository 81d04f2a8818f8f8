//! Creating and verifying the signatures of certificates, CSRs, CRLs and OCSP responses.

use aws_lc_rs::signature::{self as aws_lc, RsaPssSaltLength, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::{signature_algorithm::RsaSsaPssParams, x509::AlgorithmIdentifier};

use crate::{
    pki::{
        Result, Signer,
        algorithm::Algorithm,
        der::{self, DerWriterExt},
        oid,
    },
    spec::{KeyType, x509::PublicKey},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SignatureStatus {
    Valid,
    Invalid,
    /// aws-lc cannot verify this algorithm with this key.
    Unsupported,
}

/// Signs `tbs` and returns `SEQUENCE { tbs, signatureAlgorithm, signature }`.
pub(super) fn sign(tbs: &[u8], signer: &dyn Signer) -> Result<Vec<u8>> {
    sign_with_certificates(tbs, &[], signer)
}

/// Like [`sign`], and appends the `certs` field of an OCSP response unless `certificates` is empty.
pub(super) fn sign_with_certificates(tbs: &[u8], certificates: &[&[u8]], signer: &dyn Signer) -> Result<Vec<u8>> {
    let algorithm = Algorithm::from_key_type(signer.key_type());
    let signature = signer.sign(algorithm.x509_scheme, tbs)?;
    Ok(der::encode_sequence(|signed| {
        signed.next().write_der(tbs);
        signed.next().write_sequence(|identifier| {
            identifier.next().write_arcs(algorithm.verifier.signature_oid);
            // RSA's parameters are NULL (RFC 4055 section 5); the others have none (RFC 5758 and RFC 8410).
            if algorithm.key_type == KeyType::Rsa {
                identifier.next().write_null();
            }
        });
        signed.next().write_bitvec_bytes(&signature, signature.len() * 8);
        if !certificates.is_empty() {
            signed
                .next()
                .write_explicit_sequence(0, |list| certificates.iter().for_each(|der| list.next().write_der(der)));
        }
    }))
}

pub(super) fn verify(
    key: &PublicKey,
    identifier: &AlgorithmIdentifier,
    message: &[u8],
    signature: &[u8],
) -> SignatureStatus {
    let signature_oid = oid::to_arcs(&identifier.algorithm);
    let result = if key.key_type() == KeyType::Rsa && signature_oid == oid::RSA_PSS {
        parse_pss_parameters(identifier).map(|pss| pss.verify_sig(key.spki(), message, signature))
    } else {
        let verifier = Algorithm::from_key_type(key.key_type()).find_verifier(&signature_oid);
        verifier.map(|verifier| UnparsedPublicKey::new(verifier.algorithm, key.spki()).verify(message, signature))
    };
    match result {
        Some(Ok(())) => SignatureStatus::Valid,
        Some(Err(_)) => SignatureStatus::Invalid,
        None => SignatureStatus::Unsupported,
    }
}

/// RFC 4055 section 3.1. Uses the encoded salt length, because OpenSSL's default differs from the hash length.
fn parse_pss_parameters(identifier: &AlgorithmIdentifier) -> Option<aws_lc::RsaParameters> {
    let parameters = RsaSsaPssParams::try_from(identifier.parameters.as_ref()?).ok()?;
    if parameters.mask_gen_algorithm().ok()?.hash != *parameters.hash_algorithm_oid() {
        return None;
    }
    let defaults = match oid::to_arcs(parameters.hash_algorithm_oid()).as_slice() {
        oid::SHA256 => aws_lc::RSA_PSS_2048_8192_SHA256,
        oid::SHA384 => aws_lc::RSA_PSS_2048_8192_SHA384,
        oid::SHA512 => aws_lc::RSA_PSS_2048_8192_SHA512,
        _ => return None,
    };
    Some(defaults.copy_with_pss_salt_length(RsaPssSaltLength::Custom(parameters.salt_length().try_into().ok()?)))
}
