//! The list, PUT, GET and DELETE operations that every resource type has, and their schemas.

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::json;
use utoipa::openapi::schema::{AdditionalProperties, ArrayBuilder, ObjectBuilder, SchemaType, Type};
use utoipa::openapi::{Ref, Required};
use utoipa::{PartialSchema, ToSchema};

use super::examples::Example;
use super::pagination::{create_list_operation, register_list_schema};
use super::put::{DRY_RUN, compute_etag};
use super::types::{ResourceResponse, ToStatusResponse};
use crate::api::error::Result;
use crate::api::extract::ConditionalHeaders;
use crate::api::openapi::{Media, Operation, SchemaRegistry};
use crate::api::response::{self, JSON};
use crate::api::schema::Change;
use crate::service::Document;
use crate::spec::schema::{Labels, Secrets};
use crate::spec::{Action, Reason};

pub struct Collection {
    /// For example, `/v1/x509/issuers`. It also determines the tag and the id of the list operation.
    pub path: &'static str,
    /// The suffix of the other operation ids: `x509_issuer`.
    pub id: &'static str,
    /// `X.509 issuer`.
    pub display_name: &'static str,
    /// `X509Issuer`, which is also the prefix of the `Request`, `Response` and `List` schemas.
    pub schema_name: &'static str,
    pub secret_field: Option<SecretField>,
    pub example: Example,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SecretField {
    /// A PUT request may contain `secrets`.
    InRequest,
    /// A PUT response may contain `secret`.
    InResponse,
}

pub struct CollectionOperations {
    pub list: Operation,
    pub put: Operation,
    pub get: Operation,
    pub delete: Operation,
}

impl Collection {
    pub fn tag(&self) -> String {
        self.path.trim_start_matches("/v1/").replace('/', "_")
    }

    /// Declares the operations and registers their schemas. `Spec` is the spec's schema, and `S` is the status type.
    pub fn create_operations<Spec: ToSchema, S: ToStatusResponse>(
        &self,
        schemas: &mut SchemaRegistry,
    ) -> CollectionOperations {
        let Self { path, id, display_name, schema_name, example, .. } = self;
        let status_schema = schemas.register::<S::Response<'static>>();
        let resource_schema =
            schemas.register_object(*schema_name, create_resource_schema(&status_schema).required("status"));
        let list = register_list_schema(schemas, schema_name, resource_schema.clone(), example.to_list_item());
        let put_request = self.register_put_request::<Spec>(schemas);
        let put_response = self.register_put_response(schemas, &status_schema);
        let resource = Media::json(resource_schema, example.to_resource());

        let (item_path, tag) = (&format!("{path}/{{name}}"), &self.tag());
        CollectionOperations {
            list: create_list_operation(*path, format!("list_{tag}"))
                .tag(tag)
                .summary(format!("List each {display_name}"))
                .response(StatusCode::OK, "One page. The items omit PEM text.", list),
            put: Operation::put(item_path, format!("put_{id}"))
                .tag(tag)
                .summary(format!("Create or update the {display_name} to match a spec"))
                .query(&[DRY_RUN])
                .conditional()
                .request_body(put_request, Required::True)
                .response(
                    StatusCode::OK,
                    "The resource already existed, or this is a dry run. `action` reports the result.",
                    put_response.clone(),
                )
                .response(StatusCode::CREATED, "The resource was created.", put_response)
                .error(StatusCode::CONFLICT),
            get: Operation::get(item_path, format!("get_{id}"))
                .tag(tag)
                .summary(format!("Get the {display_name}"))
                .conditional()
                .response(StatusCode::OK, "The stored resource. A GET never signs a certificate.", resource),
            delete: Operation::delete(item_path, format!("delete_{id}"))
                .tag(tag)
                .summary(format!("Delete the {display_name}"))
                .conditional()
                .response(StatusCode::NO_CONTENT, "The resource was deleted.", None)
                .error(StatusCode::CONFLICT),
        }
    }

    fn register_put_request<Spec: ToSchema>(&self, schemas: &mut SchemaRegistry) -> Media {
        let mut schema = ObjectBuilder::new()
            .property("spec", schemas.register::<Spec>())
            .required("spec")
            .property("labels", schemas.register::<Labels>());
        if self.secret_field == Some(SecretField::InRequest) {
            schema = schema.property("secrets", schemas.register::<Secrets>());
        }
        let schema = schemas.register_object(format!("{}Request", self.schema_name), schema);
        Media::json(schema, json!({"spec": self.example.spec}))
    }

    fn register_put_response(&self, schemas: &mut SchemaRegistry, status_schema: &Ref) -> Media {
        let mut schema = create_resource_schema(status_schema)
            .description(Some("In a dry run, `status` describes the stored resource, and is absent if there is none."))
            .property("changed", bool::schema())
            .required("changed")
            .property("action", schemas.register::<Action>())
            .required("action")
            .property("reasons", ArrayBuilder::new().items(schemas.register::<Reason>()))
            .required("reasons")
            .property("diff", ArrayBuilder::new().items(schemas.register::<Change>()))
            .required("diff");
        if self.secret_field == Some(SecretField::InResponse) {
            let secret = ObjectBuilder::new().schema_type(Type::String);
            schema = schema.property("secret", secret.description(Some("Returned only once, on creation.")));
        }
        let schema = schemas.register_object(format!("{}Response", self.schema_name), schema);
        Media::json(schema, self.example.to_put_response())
    }
}

/// `spec` and `labels` are returned as they were sent, in any accepted form, so their schema allows any value.
fn create_resource_schema(status_schema: &Ref) -> ObjectBuilder {
    let any_value = |description| ObjectBuilder::new().schema_type(SchemaType::AnyValue).description(Some(description));
    ObjectBuilder::new()
        .property("name", String::schema())
        .required("name")
        .property("spec", any_value("The spec, exactly as it was last sent."))
        .required("spec")
        .property("labels", any_value("The labels, exactly as they were last sent."))
        .property("status", status_schema.clone())
        .additional_properties(Some(AdditionalProperties::FreeForm(false)))
}

pub fn create_get_response<S: ToStatusResponse>(
    document: &Document<S>,
    conditions: &ConditionalHeaders,
) -> Result<Response> {
    let body = response::serialize_json(&ResourceResponse::full(document))?;
    let etag = compute_etag(document, &body)?;
    conditions.create_response(JSON, body, etag)
}
