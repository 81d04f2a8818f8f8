//! Parses a JSON object field by field, and continues after an error.

use std::{collections::BTreeSet, fmt::Display, ops::RangeInclusive, str::FromStr};

use serde_json::{Map, Value};

use super::field_error::{FieldError, FieldErrors};
use super::keyword::{UnknownKeyError, truncate_key};

/// Reads the fields of one object. A field that is omitted, `null`, `""`, `[]` or `{}` is absent.
///
/// A method that finds an invalid value adds an error to the [`FieldErrors`], and treats the value as absent.
pub struct FieldReader<'a> {
    path: String,
    map: Option<&'a Map<String, Value>>,
    errors: &'a FieldErrors,
}

impl<'a> FieldReader<'a> {
    /// Opens an object, and adds an error for each key that is not in `known_keys`.
    pub fn open(value: &'a Value, path: impl Into<String>, known_keys: &[&str], errors: &'a FieldErrors) -> Self {
        let reader = Self::open_map(value, path, errors);
        for key in reader.keys().filter(|key| !known_keys.contains(key)) {
            reader.add_error(key, UnknownKeyError::new(key, known_keys));
        }
        reader
    }

    /// Opens an object that may have any keys.
    pub fn open_map(value: &'a Value, path: impl Into<String>, errors: &'a FieldErrors) -> Self {
        let path = path.into();
        if !value.is_object() && !is_empty(value) {
            errors.add(if path.is_empty() { "body" } else { &path }, "must be an object");
        }
        Self { path, map: value.as_object(), errors }
    }

    pub fn read_object(&self, key: &str, known_keys: &[&str]) -> Self {
        Self::open(self.get(key).unwrap_or(&Value::Null), self.field_path(key), known_keys, self.errors)
    }

    pub fn read_map(&self, key: &str) -> Self {
        Self::open_map(self.get(key).unwrap_or(&Value::Null), self.field_path(key), self.errors)
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.map.into_iter().flat_map(Map::keys).map(String::as_str)
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.get_raw(key).filter(|value| !is_empty(value))
    }

    /// Returns the value of `key` even if it is empty.
    pub fn get_raw(&self, key: &str) -> Option<&'a Value> {
        self.map?.get(key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn read_str(&self, key: &str) -> Option<&'a str> {
        self.check(key, require_string(self.get(key)?))
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Option<T> {
        self.parse_with(key, |text| text.trim().parse())
    }

    pub fn parse_with<T, E: Display>(&self, key: &str, parse: impl FnOnce(&'a str) -> Result<T, E>) -> Option<T> {
        self.check(key, parse(self.read_str(key)?))
    }

    /// Rejects a blank string. It usually comes from an unset template variable, so the default must not apply.
    pub fn reject_blank(&self, key: &str) {
        if self.get_raw(key).and_then(Value::as_str).is_some_and(|text| text.trim().is_empty()) {
            self.add_error(key, "is empty, possibly from an unset template variable: set a value or omit the field");
        }
    }

    pub fn read_bool(&self, key: &str) -> Option<bool> {
        self.check(key, self.get(key)?.as_bool().ok_or("must be true or false, without quotes"))
    }

    pub fn read_integer<T: TryFrom<u64>>(&self, key: &str, range: RangeInclusive<u64>) -> Option<T> {
        let value = self.get(key)?;
        let integer = value.as_u64().filter(|integer| range.contains(integer));
        let hint = match value {
            Value::String(_) => ", without quotes",
            _ if value.is_f64() => ", without a decimal point",
            _ => "",
        };
        let message = || format!("must be an integer from {} to {}{hint}", range.start(), range.end());
        self.check(key, integer.and_then(|integer| T::try_from(integer).ok()).ok_or_else(message))
    }

    /// Returns the items of an array. One with more than `max_count` items is rejected before any item is parsed.
    pub fn read_array(&self, key: &str, max_count: usize) -> &'a [Value] {
        match self.get(key).map(Value::as_array) {
            None => {}
            Some(None) => self.add_error(key, "must be a list, as in [\"a\", \"b\"]"),
            Some(Some(items)) if items.len() > max_count => self.add_limit_error(key, items.len(), max_count),
            Some(Some(items)) => return items,
        }
        &[]
    }

    /// Parses an array of non-blank strings, each of which is trimmed first.
    pub fn parse_list<T, E: Display>(
        &self,
        key: &str,
        max_count: usize,
        parse: impl Fn(&'a str) -> Result<T, E>,
    ) -> Vec<T> {
        let parse_item = |(index, item): (usize, &'a Value)| {
            let add_error = |message: &dyn Display| self.add_error(&format!("{key}[{index}]"), message);
            match require_string(item).map(str::trim) {
                Ok("") => add_error(&"is empty"),
                Ok(text) => return parse(text).map_err(|error| add_error(&error)).ok(),
                Err(error) => add_error(&error),
            }
            None
        };
        self.read_array(key, max_count).iter().enumerate().filter_map(parse_item).collect()
    }

    pub fn parse_set<T: Ord + FromStr<Err: Display>>(&self, key: &str, max_count: usize) -> BTreeSet<T> {
        self.parse_list(key, max_count, str::parse).into_iter().collect()
    }

    /// Returns the value in `result`, or adds its error under `key`.
    pub fn check<T>(&self, key: &str, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.add_error(key, error)).ok()
    }

    /// If `key` is set, adds an error for each of `conflicting_keys` that is also set.
    pub fn reject_conflicts(&self, key: &str, conflicting_keys: &[&str]) {
        let is_key_set = |key| self.get_raw(key).is_some_and(is_set);
        for other in conflicting_keys.iter().filter(|other| is_key_set(key) && is_key_set(other)) {
            self.add_error(other, format_args!("cannot be combined with `{key}`: remove one of them"));
        }
    }

    pub fn require(&self, key: &str, hint: &str) {
        if !self.has(key) {
            self.add_error(key, format_args!("is required: {hint}"));
        }
    }

    pub fn add_error(&self, key: &str, message: impl Display) {
        self.errors.add(self.field_path(key), message);
    }

    pub fn add_limit_error(&self, key: &str, count: usize, max_count: usize) {
        self.errors.push(FieldError::limit_exceeded(self.field_path(key), count, max_count));
    }

    pub fn errors(&self) -> &'a FieldErrors {
        self.errors
    }

    /// The dotted path that errors use for `key`.
    pub fn field_path(&self, key: &str) -> String {
        let separator = if self.path.is_empty() { "" } else { "." };
        [&self.path, separator, truncate_key(key)].concat()
    }
}

#[derive(Debug, thiserror::Error)]
enum NotAStringError {
    #[error("must be a string, not a number; a duration needs a unit, as in \"90d\"")]
    Number,
    #[error("must be a string")]
    OtherType,
}

fn require_string(value: &Value) -> Result<&str, NotAStringError> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) => Err(NotAStringError::Number),
        _ => Err(NotAStringError::OtherType),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// `false`, and an object of only unset values, count as unset: generated clients and templates emit both.
fn is_set(value: &Value) -> bool {
    value.as_object().map_or(!is_empty(value) && value != false, |map| map.values().any(is_set))
}
