//! The credentials that a request presents, and the format of token secrets.

use zeroize::Zeroizing;

use crate::{pki::random, spec::Digest};

/// Lets a secret scanner recognize a leaked token.
const TOKEN_SECRET_PREFIX: &str = "sct_";

/// Credentials that have not been authenticated yet. There is no `Debug`, so that they cannot be logged by accident.
#[derive(Clone, Copy)]
pub enum Credentials<'a> {
    /// A bearer token (RFC 6750): a token secret or a JWT.
    Bearer(&'a str),
}

/// Returns true if `bearer_token` has three dot-separated parts and starts like a base64-encoded JSON object.
pub fn has_jwt_format(bearer_token: &str) -> bool {
    bearer_token.starts_with('e') && bearer_token.bytes().filter(|byte| *byte == b'.').count() == 2
}

pub fn generate_token_secret() -> Zeroizing<String> {
    let hex_digits = Zeroizing::new(hex::encode(Zeroizing::new(random::generate_bytes::<32>())));
    Zeroizing::new([TOKEN_SECRET_PREFIX, &hex_digits].concat())
}

/// Returns true if [`generate_token_secret`] could have returned `text`.
pub fn has_token_secret_format(text: &str) -> bool {
    text.strip_prefix(TOKEN_SECRET_PREFIX)
        .is_some_and(|digits| digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Returns the digest that is stored instead of `secret`. 256 random bits need no salt and no key stretching.
pub fn hash_token_secret(secret: &str) -> Digest {
    Digest::of(secret.as_bytes())
}
