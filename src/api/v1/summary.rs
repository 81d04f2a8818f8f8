//! `GET /v1/{x509,ssh}/summary`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::examples;
use super::types::ApiKind;
use crate::api::error::Result;
use crate::api::extract::{Authenticated, QueryParams};
use crate::api::limits::ConcurrencyClass;
use crate::api::openapi::{Media, Operation, Parameter, ParameterType};
use crate::api::response;
use crate::api::route_table::RouteTable;
use crate::service::Service;
use crate::service::certificates::{Ssh, X509};
use crate::spec::{Duration, Instant};
use crate::store::StateCounts;

const DEFAULT_PERIOD_COUNT: usize = 90;
const MAX_PERIOD_COUNT: usize = 1000;

const PERIOD: Parameter = Parameter::new("period", ParameterType::String)
    .example("1d")
    .description("The length of each period. The default is `1d`.");
const PERIODS: Parameter = Parameter::new("periods", ParameterType::PositiveInteger { max: Some(MAX_PERIOD_COUNT) })
    .description("The number of periods. The default is 90.");

/// Counts of the current certificates that the caller may read.
#[derive(Serialize, ToSchema)]
struct Summary {
    /// The start of the first period.
    #[schema(value_type = String, format = DateTime)]
    now: Instant,
    valid: i64,
    renewal_due: i64,
    expired: i64,
    revoked: i64,
    periods: Vec<SummaryPeriod>,
    /// Certificates that expire after the last period, or never.
    later: SummaryCounts,
}

#[derive(Serialize, ToSchema)]
struct SummaryPeriod {
    /// The last second of the period.
    #[schema(value_type = String, format = DateTime)]
    until: Instant,
    /// Certificates that expire in the period.
    ending: SummaryCounts,
}

/// Counts by current state. Revoked certificates are excluded.
#[derive(Serialize, ToSchema)]
struct SummaryCounts {
    valid: i64,
    renewal_due: i64,
}

impl From<StateCounts> for SummaryCounts {
    fn from(StateCounts { valid, renewal_due, .. }: StateCounts) -> Self {
        Self { valid, renewal_due }
    }
}

pub fn register_routes(routes: &mut RouteTable) {
    register_kind::<X509>(routes);
    register_kind::<Ssh>(routes);
}

fn register_kind<K: ApiKind>(routes: &mut RouteTable) {
    let kind = K::PATH_SEGMENT;
    let example = json!({
        "now": examples::NOW, "valid": 40, "renewal_due": 2, "expired": 1, "revoked": 0,
        "periods": [{"until": "2030-01-02T00:00:00Z", "ending": {"valid": 0, "renewal_due": 2}}],
        "later": {"valid": 40, "renewal_due": 0},
    });
    let operation = Operation::get(format!("/v1/{kind}/summary"), format!("get_{kind}_summary"))
        .tag(format!("{kind}_certificates"))
        .summary(format!("Count {} certificates by state and by expiry", K::DISPLAY_NAME))
        .query(&[PERIOD, PERIODS])
        .concurrency_class(ConcurrencyClass::Summary)
        .response(StatusCode::OK, "The counts.", Media::json(routes.schemas.register::<Summary>(), example));
    routes.add(operation, get_summary::<K>);
}

async fn get_summary<K: ApiKind>(
    State(service): State<Arc<Service>>,
    Authenticated(context): Authenticated,
    query: QueryParams,
) -> Result<Response> {
    let period_length = query.parse_with(&PERIOD, Duration::parse_positive)?.unwrap_or(Duration::days(1));
    let period_count = query.parse_count(&PERIODS, MAX_PERIOD_COUNT)?.unwrap_or(DEFAULT_PERIOD_COUNT);
    let summary = service.inventory.summarize(&context, K::KIND, period_length, period_count).await?;
    let StateCounts { valid, renewal_due, expired, revoked } = summary.states;
    let periods =
        summary.periods.into_iter().map(|period| SummaryPeriod { until: period.end, ending: period.counts.into() });
    let (periods, later) = (periods.collect(), summary.later.into());
    response::from_json(&Summary { now: summary.now, valid, renewal_due, expired, revoked, periods, later })
}
