//! PEM (RFC 7468), with lenient parsing and strict encoding.

use pem::{EncodeConfig, LineEnding, Pem};
use zeroize::Zeroizing;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "a PEM block is truncated or malformed; send all of it, from its BEGIN line to its END line, with real line breaks"
)]
pub struct MalformedPem;

pub struct Block {
    pub label: String,
    pub der: Zeroizing<Vec<u8>>,
}

impl Block {
    pub fn is_private_key(&self) -> bool {
        self.label.ends_with("PRIVATE KEY")
    }
}

/// Returns every block in `text`, ignoring indentation and text between blocks.
pub fn decode(text: &str) -> Result<Vec<Block>, MalformedPem> {
    // The `pem` crate treats everything before a blank line as headers.
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let text = Zeroizing::new(lines.join("\n"));
    let blocks = pem::parse_many(text.as_bytes()).map_err(|_| MalformedPem)?;
    // It also drops a final block that has no END line, which would silently shorten a chain.
    if blocks.len() != text.matches("-----BEGIN ").count() {
        return Err(MalformedPem);
    }
    Ok(blocks.into_iter().map(|pem| Block { label: pem.tag().to_owned(), der: pem.into_contents().into() }).collect())
}

pub fn encode(label: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}
