//! An error from the server or from this host, in the format of the server's problem documents.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{cli::terminal::escape_text, spec::ValidationError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub code: String,
    pub detail: String,
    #[serde(default)]
    pub errors: Vec<FieldProblem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldProblem {
    pub field: String,
    pub message: String,
    /// The line number of the field, if it comes from a document.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

impl Problem {
    // The codes of the errors that the client itself reports. They are part of the `--json` output.
    pub const FILE_ERROR: &str = "file_error";
    pub const HELD_BY_ANOTHER_HOST: &str = "held_by_another_host";
    pub const INVALID_DOCUMENT: &str = "invalid_document";
    pub const INVALID_SETTINGS: &str = "invalid_settings";
    pub const UNEXPECTED_RESPONSE: &str = "unexpected_answer";
    pub const UNREACHABLE: &str = "unreachable";
    pub const UNRELATED_TRUST_ANCHORS: &str = "unrelated_trust_anchors";
    /// The code of status 503, from the server or from a proxy.
    pub const UNAVAILABLE: &str = "unavailable";

    pub fn new(code: &str, detail: impl Into<String>) -> Self {
        Self { code: code.into(), detail: detail.into(), errors: Vec::new() }
    }
}

impl From<ValidationError> for Problem {
    fn from(ValidationError(errors): ValidationError) -> Self {
        let errors =
            errors.into_iter().map(|error| FieldProblem { field: error.field, message: error.message, line: None });
        Self { errors: errors.collect(), ..Self::new(Self::INVALID_DOCUMENT, "the document is not valid") }
    }
}

/// The output is escaped for a terminal.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape_text(&self.detail))?;
        let mut additional_errors = self.errors.iter().filter(|error| !self.detail.contains(&error.message));
        additional_errors.try_for_each(|error| write!(f, "\n  {error}"))
    }
}

impl fmt::Display for FieldProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.field.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", escape_text(&self.field), escape_text(&self.message))
    }
}

impl std::error::Error for Problem {}
