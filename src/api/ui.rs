//! `/ui`, the inventory page. Its static files are public; it fetches all data from the API with the user's token.

use axum::Router;
use axum::http::HeaderName;
use axum::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::response::Redirect;
use axum::routing::get;

use super::response;

/// Requiring Trusted Types while allowing no Trusted Types policy stops the browser from parsing any string as HTML.
const CSP: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
    trusted-types 'none'";
const SECURITY_HEADERS: [(HeaderName, &str); 3] =
    [(CONTENT_SECURITY_POLICY, CSP), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (REFERRER_POLICY, "no-referrer")];
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

struct Asset {
    path: &'static str,
    content_type: &'static str,
    content: &'static str,
}

macro_rules! include_asset {
    ($name:literal, $content_type:expr) => {
        Asset {
            path: concat!("/ui/", $name),
            content_type: $content_type,
            content: include_str!(concat!("ui/", $name)),
        }
    };
}

const ASSETS: &[Asset] = &[
    Asset { path: "/ui", content_type: "text/html; charset=utf-8", content: include_str!("ui/index.html") },
    include_asset!("style.css", "text/css; charset=utf-8"),
    include_asset!("icon.svg", "image/svg+xml"),
    include_asset!("api.js", JAVASCRIPT),
    include_asset!("certificate.js", JAVASCRIPT),
    include_asset!("chart.js", JAVASCRIPT),
    include_asset!("dom.js", JAVASCRIPT),
    include_asset!("format.js", JAVASCRIPT),
    include_asset!("issuers.js", JAVASCRIPT),
    include_asset!("list.js", JAVASCRIPT),
    include_asset!("main.js", JAVASCRIPT),
    include_asset!("view.js", JAVASCRIPT),
];

pub fn create_ui_router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    // The page uses relative URLs, so that it also works under a reverse proxy's path prefix.
    let router = Router::new().route("/ui/", get(async || Redirect::temporary("../ui")));
    ASSETS.iter().fold(router, |router, asset| {
        let get_asset =
            move || async move { (SECURITY_HEADERS, response::from_bytes(asset.content_type, asset.content)) };
        router.route(asset.path, get(get_asset))
    })
}
