//! `GET /v1/events`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::examples;
use super::pagination::{create_list_operation, parse_page_request};
use crate::api::error::Result;
use crate::api::extract::{Authenticated, QueryParams};
use crate::api::openapi::Media;
use crate::api::response;
use crate::api::route_table::RouteTable;
use crate::service::{self, EventAction, EventKind, Service, StoredEvent};
use crate::spec::{Instant, Name};

#[derive(Serialize, ToSchema)]
struct EventList {
    items: Vec<Event>,
    /// The cursor of the next page, or null if there are currently no more events.
    #[schema(required)]
    next: Option<String>,
    /// Pass this as `after` at any later time to get exactly the events that follow this page.
    cursor: String,
}

#[derive(Serialize, ToSchema)]
struct Event {
    /// Increases in commit order, with gaps.
    id: i64,
    #[schema(value_type = String, format = DateTime)]
    time: Instant,
    /// `admin`, `token:NAME`, `provisioner:NAME:SUB` or `server`.
    actor: String,
    action: EventAction,
    kind: EventKind,
    #[schema(value_type = String)]
    name: Name,
    #[schema(required)]
    serial: Option<String>,
    #[schema(required)]
    generation: Option<i64>,
    /// The id of an issuer key.
    #[schema(required)]
    key: Option<String>,
    /// The reasons for a reissue or a revocation, or the error code of a failed renewal.
    reasons: Vec<String>,
}

impl From<StoredEvent> for Event {
    fn from(StoredEvent { id, time, name, event }: StoredEvent) -> Self {
        let service::Event { actor, kind, action, serial, generation, key, reasons } = event;
        Self { id, time, actor, action, kind, name, serial, generation, key, reasons }
    }
}

pub fn register_routes(routes: &mut RouteTable) {
    let example = json!({"next": null, "cursor": "42", "items": [{
        "id": 42, "time": examples::NOW, "actor": "token:shop", "action": "reissued", "kind": "x509_certificate",
        "name": "web", "serial": examples::SERIAL, "generation": 2, "key": null, "reasons": ["renewal_due"],
    }]});
    let page = Media::json(routes.schemas.register::<EventList>(), example);
    let operation = create_list_operation("/v1/events", "list_events")
        .tag("events")
        .summary("List audit events: changes, revocations and private key downloads")
        .response(StatusCode::OK, "One page, in commit order.", page);
    routes.add(operation, list_events);
}

async fn list_events(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    query: QueryParams,
) -> Result<Response> {
    let page = service.events.list(&context, &parse_page_request(&query)?).await?;
    let cursor = page.cursor.to_string();
    response::from_json(&EventList {
        items: page.items.into_iter().map(Event::from).collect(),
        next: page.has_more.then(|| cursor.clone()),
        cursor,
    })
}
