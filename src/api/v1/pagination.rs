//! The query parameters and the response of a paginated list.

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::openapi::Ref;
use utoipa::openapi::schema::{ArrayBuilder, ObjectBuilder, SchemaType, Type};

use crate::api::error::Result;
use crate::api::extract::QueryParams;
use crate::api::limits::ConcurrencyClass;
use crate::api::openapi::{Media, Operation, Parameter, ParameterType, SchemaRegistry};
use crate::api::response;
use crate::service::{Page, PageRequest};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 1000;

const LIMIT: Parameter = Parameter::new("limit", ParameterType::PositiveInteger { max: Some(MAX_PAGE_SIZE) })
    .description("The maximum number of items in the page. The default is 100.");
const AFTER: Parameter =
    Parameter::new("after", ParameterType::String).description("The `next` cursor of the previous page.");

#[derive(Serialize)]
struct ListResponse<'a, T> {
    items: Vec<T>,
    next: Option<&'a str>,
}

/// Declares a GET that accepts `limit` and `after`.
pub fn create_list_operation(path: impl Into<String>, id: impl Into<String>) -> Operation {
    Operation::get(path, id).query(&[LIMIT, AFTER]).concurrency_class(ConcurrencyClass::List)
}

/// Registers the schema of a page of `item_schema`, as `{item_name}List`.
pub fn register_list_schema(schemas: &mut SchemaRegistry, item_name: &str, item_schema: Ref, example: Value) -> Media {
    let next = ObjectBuilder::new().schema_type(SchemaType::from_iter([Type::String, Type::Null])).description(Some(
        "The cursor to pass as `after`, or null on the last page. An earlier page can be short or even empty.",
    ));
    let list = ObjectBuilder::new()
        .property("items", ArrayBuilder::new().items(item_schema))
        .required("items")
        .property("next", next)
        .required("next");
    Media::json(schemas.register_object(format!("{item_name}List"), list), json!({"items": [example], "next": null}))
}

pub fn parse_page_request(query: &QueryParams) -> Result<PageRequest> {
    let after = query.parse::<String>(&AFTER)?.filter(|cursor| !cursor.is_empty());
    Ok(PageRequest { limit: query.parse_count(&LIMIT, MAX_PAGE_SIZE)?.unwrap_or(DEFAULT_PAGE_SIZE), after })
}

pub fn create_list_response<'a, T, B: Serialize>(page: &'a Page<T>, to_body: impl Fn(&'a T) -> B) -> Result<Response> {
    response::from_json(&ListResponse { items: page.items.iter().map(to_body).collect(), next: page.next.as_deref() })
}
