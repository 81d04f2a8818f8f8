//! Query parameters.

use std::convert::Infallible;
use std::fmt::Display;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use url::form_urlencoded;

use crate::api::error::{ApiError, Result};
use crate::api::openapi::{Parameter, ParameterType};
use crate::service::Error;
use crate::spec::{FieldErrors, UnknownKeyError};

const MAX_PARAMETER_COUNT: usize = 128;

/// The decoded keys and values of the query string. The validation middleware has checked the keys; each value is
/// parsed when the handler requests it.
pub struct QueryParams(Vec<(String, String)>);

#[derive(Debug, thiserror::Error)]
enum ValueError {
    #[error("must be true or false")]
    NotBoolean,
    #[error("must be a positive integer")]
    NotPositive,
    #[error("must be an integer from 1 to {max}")]
    OutOfRange { max: usize },
}

impl QueryParams {
    /// Rejects unknown and duplicate keys, because ignoring a misspelled `dry_run` would commit the change.
    pub fn validate_keys(uri: &Uri, declared: &[Parameter]) -> Result<()> {
        let Some(query) = uri.query() else { return Ok(()) };
        let keys: Vec<_> =
            form_urlencoded::parse(query.as_bytes()).map(|(key, _)| key).take(MAX_PARAMETER_COUNT + 1).collect();
        let result = FieldErrors::collect(|errors| {
            for (index, key) in keys.iter().enumerate() {
                let parameter = declared.iter().find(|parameter| parameter.name == key);
                let message = match parameter.map(|parameter| parameter.value_type) {
                    _ if index == MAX_PARAMETER_COUNT => {
                        format!("exceeds the limit of {MAX_PARAMETER_COUNT} query parameters")
                    }
                    None => {
                        UnknownKeyError::new(key, &declared.iter().map(|parameter| parameter.name).collect::<Vec<_>>())
                            .to_string()
                    }
                    Some(ParameterType::StringArray) => continue,
                    Some(_) if keys.iter().take(index).any(|earlier| earlier == key) => "must not be repeated".into(),
                    Some(_) => continue,
                };
                errors.add(&**key, message);
            }
            Some(())
        });
        result.map_err(|error| Error::InvalidParameter(error).into())
    }

    /// Parses every value of `parameter`.
    pub fn parse_all_with<T, E: Display>(
        &self,
        parameter: &Parameter,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Vec<T>> {
        let pairs = self.0.iter().filter(|(key, _)| key == parameter.name);
        pairs.map(|(key, value)| parse(value).map_err(|cause| ApiError::parameter(key, cause))).collect()
    }

    pub fn parse_with<T, E: Display>(
        &self,
        parameter: &Parameter,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        Ok(self.parse_all_with(parameter, parse)?.pop())
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, parameter: &Parameter) -> Result<Option<T>> {
        self.parse_with(parameter, |value| value.trim().parse())
    }

    /// Returns false if `parameter` is absent.
    pub fn parse_flag(&self, parameter: &Parameter) -> Result<bool> {
        let flag = self.parse_with(parameter, |value| match value.trim().to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(ValueError::NotBoolean),
        })?;
        Ok(flag.unwrap_or(false))
    }

    pub fn parse_positive_integer(&self, parameter: &Parameter) -> Result<Option<i64>> {
        self.parse_with(parameter, |value| {
            value.trim().parse().ok().filter(|number| *number >= 1).ok_or(ValueError::NotPositive)
        })
    }

    pub fn parse_count(&self, parameter: &Parameter, max: usize) -> Result<Option<usize>> {
        self.parse_with(parameter, |value| {
            value.trim().parse().ok().filter(|count| (1..=max).contains(count)).ok_or(ValueError::OutOfRange { max })
        })
    }
}

impl<S: Send + Sync> FromRequestParts<S> for QueryParams {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()))
    }
}
