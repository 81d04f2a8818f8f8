//! The format of the admin token file.

use std::path::Path;

use anyhow::{Context, ensure};
use zeroize::Zeroizing;

use crate::auth::generate_token_secret;

const MIN_TOKEN_LENGTH: usize = 16;

/// Returns a new token followed by a newline.
pub fn generate_admin_token_line() -> Zeroizing<String> {
    Zeroizing::new(format!("{}\n", *generate_token_secret()))
}

pub fn read_admin_token(path: &Path) -> anyhow::Result<Zeroizing<String>> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read the admin token {}", path.display()))?;
    let text = Zeroizing::new(text);
    let token = text.trim_start_matches('\u{feff}').trim();
    ensure!(
        token.len() >= MIN_TOKEN_LENGTH && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "the admin token in {} must be at least {MIN_TOKEN_LENGTH} printable ASCII characters without spaces; remove \
         the file to generate a token",
        path.display()
    );
    Ok(Zeroizing::new(token.into()))
}
