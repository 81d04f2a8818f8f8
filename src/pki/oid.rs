//! Object identifiers, as arrays of arcs.

pub type Arcs = &'static [u64];

// Key types and curves.
pub const EC_PUBLIC_KEY: Arcs = &[1, 2, 840, 10045, 2, 1];
pub const ED25519: Arcs = &[1, 3, 101, 112];
pub const RSA: Arcs = &[1, 2, 840, 113549, 1, 1, 1];
pub const P256: Arcs = &[1, 2, 840, 10045, 3, 1, 7];
pub const P384: Arcs = &[1, 3, 132, 0, 34];
pub const P521: Arcs = &[1, 3, 132, 0, 35];

// Hashes and signatures.
pub const SHA1: Arcs = &[1, 3, 14, 3, 2, 26];
pub const SHA224: Arcs = &[2, 16, 840, 1, 101, 3, 4, 2, 4];
pub const SHA256: Arcs = &[2, 16, 840, 1, 101, 3, 4, 2, 1];
pub const SHA384: Arcs = &[2, 16, 840, 1, 101, 3, 4, 2, 2];
pub const SHA512: Arcs = &[2, 16, 840, 1, 101, 3, 4, 2, 3];
pub const ECDSA_SHA1: Arcs = &[1, 2, 840, 10045, 4, 1];
pub const ECDSA_SHA256: Arcs = &[1, 2, 840, 10045, 4, 3, 2];
pub const ECDSA_SHA384: Arcs = &[1, 2, 840, 10045, 4, 3, 3];
pub const ECDSA_SHA512: Arcs = &[1, 2, 840, 10045, 4, 3, 4];
pub const RSA_SHA1: Arcs = &[1, 2, 840, 113549, 1, 1, 5];
pub const RSA_PSS: Arcs = &[1, 2, 840, 113549, 1, 1, 10];
pub const RSA_SHA256: Arcs = &[1, 2, 840, 113549, 1, 1, 11];
pub const RSA_SHA384: Arcs = &[1, 2, 840, 113549, 1, 1, 12];
pub const RSA_SHA512: Arcs = &[1, 2, 840, 113549, 1, 1, 13];

// Names.
pub const USER_PRINCIPAL_NAME: Arcs = &[1, 3, 6, 1, 4, 1, 311, 20, 2, 3];

// Extensions, and identifiers inside them.
pub const KEY_USAGE: Arcs = &[2, 5, 29, 15];
pub const SUBJECT_ALT_NAME: Arcs = &[2, 5, 29, 17];
pub const BASIC_CONSTRAINTS: Arcs = &[2, 5, 29, 19];
pub const NAME_CONSTRAINTS: Arcs = &[2, 5, 29, 30];
pub const CRL_DISTRIBUTION_POINTS: Arcs = &[2, 5, 29, 31];
pub const CERTIFICATE_POLICIES: Arcs = &[2, 5, 29, 32];
pub const POLICY_MAPPINGS: Arcs = &[2, 5, 29, 33];
pub const POLICY_CONSTRAINTS: Arcs = &[2, 5, 29, 36];
pub const EXTENDED_KEY_USAGE: Arcs = &[2, 5, 29, 37];
pub const INHIBIT_ANY_POLICY: Arcs = &[2, 5, 29, 54];
pub const AUTHORITY_INFO_ACCESS: Arcs = &[1, 3, 6, 1, 5, 5, 7, 1, 1];
pub const TIME_STAMPING: Arcs = &[1, 3, 6, 1, 5, 5, 7, 3, 8];
pub const OCSP: Arcs = &[1, 3, 6, 1, 5, 5, 7, 48, 1];
pub const OCSP_BASIC_RESPONSE: Arcs = &[1, 3, 6, 1, 5, 5, 7, 48, 1, 1];
pub const OCSP_NONCE: Arcs = &[1, 3, 6, 1, 5, 5, 7, 48, 1, 2];
pub const CA_ISSUERS: Arcs = &[1, 3, 6, 1, 5, 5, 7, 48, 2];

/// Returns the arcs of `oid`. If an arc exceeds 64 bits the result is empty, which equals no constant above.
pub fn to_arcs(oid: &x509_parser::asn1_rs::Oid) -> Vec<u64> {
    oid.iter().map(Iterator::collect).unwrap_or_default()
}

/// Returns the word that precedes "keys are not supported" in error messages.
pub fn describe_unsupported_key(arcs: &[u64]) -> &'static str {
    match arcs {
        [1, 2, 840, 10040, 4, 1] => "DSA",
        [1, 3, 101, 110] => "X25519",
        [1, 3, 101, 111] => "X448",
        [1, 3, 101, 113] => "Ed448",
        RSA_PSS => "PSS-only RSA",
        _ => "such",
    }
}
