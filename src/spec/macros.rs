//! Macros that declare specs and their value types, in this layer and in those above it.

/// Implements `Serialize` with `Display`, and `Deserialize` with `FromStr`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Declares an enum of string keywords. Parsing ignores case and separators, so `server_auth` equals `serverAuth`.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($variant:ident = $keyword:literal $(| $alias:literal)*),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $keyword),+ }
            }
        }
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
        impl std::str::FromStr for $name {
            type Err = $crate::spec::KeywordError;
            fn from_str(text: &str) -> std::result::Result<Self, $crate::spec::KeywordError> {
                $(if [$keyword $(, $alias)*].iter().any(|keyword| $crate::spec::keywords_match(text, keyword)) {
                    return Ok(Self::$variant);
                })+
                Err($crate::spec::KeywordError { expected: &[$($keyword),+] })
            }
        }
        $crate::spec::serde_as_text!($name);
    };
}

/// Describes a `keywords!` enum in OpenAPI as a string enum named `$schema_name`.
macro_rules! keyword_schema {
    ($type:ty, $schema_name:literal) => {
        impl $type {
            pub const SCHEMA_NAME: &str = $schema_name;
        }
        impl utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::String)
                    .enum_values(Some(Self::ALL.iter().map(|keyword| keyword.as_str())))
                    .into()
            }
        }
        impl utoipa::ToSchema for $type {
            fn name() -> std::borrow::Cow<'static, str> {
                Self::SCHEMA_NAME.into()
            }
        }
    };
}

/// Declares the fields of a spec, or of an object inside one. Each declaration yields:
///
/// - the OpenAPI schema, with the doc comments as its descriptions;
/// - `FIELDS`, the keys that a `FieldReader` accepts;
/// - `DEFAULTABLE_FIELDS`, the keys marked `[defaultable]`, which a policy's `defaults` may set;
/// - a struct of `Option` fields that serializes to the spec's JSON, for `RawSpec::from_typed`.
macro_rules! spec_schema {
    (@key $field:ident $(defaultable)?) => {
        $crate::spec::macros::strip_raw_prefix(stringify!($field))
    };
    ($(
        $(#[$meta:meta])*
        $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty $([$marker:ident])?),+ $(,)? }
    )+) => {$(
        $(#[$meta])*
        #[derive(Clone, Default, serde::Serialize, utoipa::ToSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {$(
            $(#[$field_meta])*
            #[serde(skip_serializing_if = "Option::is_none")]
            #[schema(nullable = false)]
            pub $field: Option<$type>
        ),+}

        impl $name {
            pub const FIELDS: &[&str] = &[$($crate::spec::spec_schema!(@key $field)),+];
            pub const DEFAULTABLE_FIELDS: &[&str] = &[$($($crate::spec::spec_schema!(@key $field $marker),)?)+];
        }
    )+};
}

pub(crate) use {keyword_schema, keywords, serde_as_text, spec_schema};

/// Returns the JSON key of a Rust field name: `r#type` becomes `type`.
pub(crate) const fn strip_raw_prefix(identifier: &str) -> &str {
    match identifier.as_bytes() {
        [b'r', b'#', ..] => identifier.split_at(2).1,
        _ => identifier,
    }
}
