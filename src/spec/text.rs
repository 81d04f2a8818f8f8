//! Validation of free-form text.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TextError {
    #[error("is longer than {max_length} characters")]
    TooLong { max_length: usize },
    #[error("contains a control character, such as a line break")]
    ControlCharacter,
}

/// Checks that `text` is safe in a certificate, a log line and either database: at most `max_length` characters, none
/// of them a control character.
pub fn validate_text(text: &str, max_length: usize) -> Result<&str, TextError> {
    if text.chars().count() > max_length {
        return Err(TextError::TooLong { max_length });
    }
    if text.chars().any(char::is_control) {
        return Err(TextError::ControlCharacter);
    }
    Ok(text)
}
