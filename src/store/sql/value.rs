//! Column values, and how Rust types are encoded as them.

use crate::spec::{Instant, Name};
use crate::store::kind::Kind;

/// Builds one row of [`Value`]s for a multi-row statement.
macro_rules! values {
    ($($value:expr),+ $(,)?) => { vec![$($crate::store::sql::Value::from($value)),+] };
}

pub(in crate::store) use values;

/// A null keeps its type, because Postgres prepares a statement once, for the parameter types of its first execution.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Int(Option<i64>),
    Text(Option<String>),
    Blob(Option<Vec<u8>>),
}

macro_rules! impl_value_from {
    ($($type:ty => $variant:ident($convert:expr)),+ $(,)?) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }
        impl From<Option<$type>> for Value {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )+};
}

impl_value_from! {
    i64 => Int(i64::from),
    usize => Int(|count| i64::try_from(count).unwrap_or(i64::MAX)),
    bool => Int(i64::from),
    Kind => Int(|kind| kind as i64),
    Instant => Int(Instant::unix),
    &str => Text(String::from),
    &String => Text(String::from),
    &Name => Text(|name| name.as_str().into()),
    &[u8] => Blob(Vec::from),
    &Vec<u8> => Blob(Vec::clone),
}

/// The stored expiry of a certificate that is valid forever. Unlike null, it sorts and compares like any other time.
pub const NEVER: i64 = i64::MAX;

pub fn encode_expiry(expiry: Option<Instant>) -> i64 {
    expiry.map_or(NEVER, Instant::unix)
}

/// Returns a string that sorts after every name that starts with `prefix`: `~` is above all valid name characters.
pub fn get_prefix_upper_bound(prefix: &str) -> String {
    format!("{prefix}~")
}
