//! Declarations of query and header parameters.

use utoipa::openapi::path::{ParameterBuilder, ParameterIn};
use utoipa::openapi::schema::{ArrayBuilder, ObjectBuilder, Type};
use utoipa::openapi::{Ref, RefOr, Required, Schema};

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub value_type: ParameterType,
    description: Option<&'static str>,
    example: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub enum ParameterType {
    String,
    ResourceName,
    /// A string parameter that may be repeated.
    StringArray,
    Boolean,
    PositiveInteger {
        max: Option<usize>,
    },
    /// An enum whose schema is registered under `schema_name`.
    Enum {
        schema_name: &'static str,
    },
}

impl Parameter {
    pub const fn new(name: &'static str, value_type: ParameterType) -> Self {
        Self { name, value_type, description: None, example: None }
    }

    pub const fn description(self, description: &'static str) -> Self {
        Self { description: Some(description), ..self }
    }

    pub const fn example(self, example: &'static str) -> Self {
        Self { example: Some(example), ..self }
    }

    pub(super) fn to_openapi(self, location: ParameterIn) -> ParameterBuilder {
        ParameterBuilder::new()
            .name(self.name)
            .parameter_in(location)
            // This must follow `parameter_in`: the default location is the path, where utoipa forces `required`.
            .required(Required::False)
            .description(self.description)
            .schema(Some(self.value_type.to_schema()))
            .example(self.example.map(Into::into))
    }
}

impl ParameterType {
    pub(super) fn to_schema(self) -> RefOr<Schema> {
        let with_type = |schema_type: Type| ObjectBuilder::new().schema_type(schema_type);
        match self {
            Self::String => with_type(Type::String).into(),
            Self::ResourceName => with_type(Type::String).pattern(Some("^[A-Za-z0-9._@-]{1,253}$")).into(),
            Self::StringArray => ArrayBuilder::new().items(with_type(Type::String)).into(),
            Self::Boolean => with_type(Type::Boolean).into(),
            Self::PositiveInteger { max } => with_type(Type::Integer).minimum(Some(1)).maximum(max).into(),
            Self::Enum { schema_name } => Ref::from_schema_name(schema_name).into(),
        }
    }
}
