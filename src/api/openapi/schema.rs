//! Schemas and examples of request and response bodies.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa::openapi::schema::{KnownFormat, ObjectBuilder, SchemaFormat, Type};
use utoipa::openapi::{Content, ContentBuilder, Ref, RefOr, Schema};

use crate::api::response::JSON;

/// The document's `components.schemas`.
#[derive(Clone, Default)]
pub struct SchemaRegistry(BTreeMap<String, RefOr<Schema>>);

impl SchemaRegistry {
    /// Registers the schema of `T` and the schemas that it refers to.
    pub fn register<T: ToSchema>(&mut self) -> Ref {
        if !self.0.contains_key(&*T::name()) {
            let mut schemas = vec![(T::name().into(), T::schema())];
            T::schemas(&mut schemas);
            self.0.extend(schemas);
        }
        Ref::from_schema_name(T::name())
    }

    /// Registers a schema that has no Rust type.
    pub fn register_object(&mut self, name: impl Into<String>, schema: ObjectBuilder) -> Ref {
        let name = name.into();
        self.0.insert(name.clone(), schema.into());
        Ref::from_schema_name(name)
    }

    pub(super) fn into_schemas(self) -> BTreeMap<String, RefOr<Schema>> {
        self.0
    }
}

/// The media type, schema and example of a body.
#[derive(Clone)]
pub struct Media {
    pub(super) media_type: &'static str,
    pub(super) content: Content,
}

impl Media {
    pub fn json(schema: Ref, example: Value) -> Self {
        Self::new(JSON, schema, example)
    }

    pub fn file(content_type: &'static str, example: &str) -> Self {
        let format = (!content_type.starts_with("text/")).then_some(SchemaFormat::KnownFormat(KnownFormat::Binary));
        let media_type = content_type.split(';').next().unwrap_or(content_type);
        Self::new(media_type, ObjectBuilder::new().schema_type(Type::String).format(format), json!(example))
    }

    fn new(media_type: &'static str, schema: impl Into<RefOr<Schema>>, example: Value) -> Self {
        Self { media_type, content: ContentBuilder::new().schema(Some(schema)).example(Some(example)).build() }
    }
}
