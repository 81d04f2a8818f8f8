//! Registers all routes under `/v1`.

use super::{
    apply, certificates, events, files, issuer_files, issuer_lineage, issuers, resources, revocation, summary,
};
use crate::api::route_table::RouteTable;

pub fn register_routes(routes: &mut RouteTable) {
    certificates::register_routes(routes);
    summary::register_routes(routes);
    files::register_routes(routes);
    revocation::register_routes(routes);
    issuers::register_routes(routes);
    issuer_files::register_routes(routes);
    issuer_lineage::register_routes(routes);
    resources::register_routes(routes);
    apply::register_routes(routes);
    events::register_routes(routes);
}
