//! Validation errors, collected so that one response can report every invalid field.

use std::{cell::RefCell, fmt::Display};

use serde::Serialize;

/// One invalid field. `message` never repeats a value that could be a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FieldError {
    pub field: String,
    pub message: String,
    /// The field has more entries than its limit allows, which has its own error code.
    #[serde(skip)]
    pub exceeds_limit: bool,
}

impl FieldError {
    pub fn new(field: impl Into<String>, message: impl Display) -> Self {
        Self { field: field.into(), message: message.to_string(), exceeds_limit: false }
    }

    pub(super) fn limit_exceeded(field: impl Into<String>, count: usize, max_count: usize) -> Self {
        let message = format!("has {count} entries, over the limit of {max_count}");
        Self { field: field.into(), message, exceeds_limit: true }
    }
}

/// All the errors in one input; never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValidationError(pub Vec<FieldError>);

impl ValidationError {
    pub fn for_field(field: impl Into<String>, message: impl Display) -> Self {
        Self(vec![FieldError::new(field, message)])
    }
}

/// Accumulates errors while an input is parsed.
#[derive(Default)]
pub struct FieldErrors(RefCell<Vec<FieldError>>);

impl FieldErrors {
    /// Further errors are dropped, to bound the size of the response.
    const MAX_COUNT: usize = 1000;

    /// Runs `parse`, and returns its value if it added no error. `parse` may return `None` only after adding one.
    pub fn collect<T>(parse: impl FnOnce(&FieldErrors) -> Option<T>) -> Result<T, ValidationError> {
        let errors = Self::default();
        let value = parse(&errors);
        let errors = errors.0.into_inner();
        if !errors.is_empty() {
            return Err(ValidationError(errors));
        }
        value.ok_or_else(|| ValidationError::for_field("spec", "is incomplete"))
    }

    pub fn add(&self, field: impl Into<String>, message: impl Display) {
        self.push(FieldError::new(field, message));
    }

    pub fn push(&self, error: FieldError) {
        let mut errors = self.0.borrow_mut();
        if errors.len() < Self::MAX_COUNT {
            errors.push(error);
        }
    }

    /// Returns true if the path of any error starts with `prefix`. Checks use it to avoid follow-on errors.
    pub fn has_errors_under(&self, prefix: &str) -> bool {
        self.0.borrow().iter().any(|error| error.field.starts_with(prefix))
    }
}
