//! Retries after status 503, through a loopback proxy that replaces some of the server's responses.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response as ProxyResponse};
use bytes::Bytes;

use super::host::*;
use crate::support::*;

const DOCUMENT: &str = "
x509_certificates:
  web: {spec: {sans: [web.internal]}, files: {cert: web.crt}}
  db: {spec: {sans: [db.internal]}, files: {cert: db.crt}}
";

struct ProxiedRun {
    host: Host,
    output: CliOutput,
    request_times: Vec<Instant>,
}

/// Forwards every request to `server`. `replace_response` receives the request's index and the server's response body.
async fn apply_through_proxy(
    server: &Client,
    replace_response: fn(usize, Value) -> Option<ProxyResponse>,
) -> ProxiedRun {
    let request_times = Arc::new(Mutex::new(Vec::new()));
    let (upstream, recorded_times) = (server.clone(), request_times.clone());
    let forward_request = move |method: Method, uri: Uri, body: Bytes| async move {
        let response = upstream.request(method.as_str(), uri.to_string()).body(body).await;
        let mut times = recorded_times.lock().unwrap();
        times.push(Instant::now());
        replace_response(times.len() - 1, response.json)
            .unwrap_or_else(|| (StatusCode::from_u16(response.status).unwrap(), response.bytes).into_response())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut client = server.clone();
    client.url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward_request)).into_future());
    let host = Host::new(&client, DOCUMENT);
    let output = host.spawn(&["--json"]).wait_for_exit().await;
    ProxiedRun { host, output, request_times: request_times.lock().unwrap().clone() }
}

fn create_unavailable_response(retry_after: &'static str) -> ProxyResponse {
    (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", retry_after)]).into_response()
}

#[tokio::test]
async fn status_503_is_retried_after_delay_without_signing_twice() {
    let server = Server::start().await;
    // Request 0 is the dry run. The server commits request 1.
    let run = apply_through_proxy(&server, |index, _| (index == 1).then(|| create_unavailable_response("2"))).await;
    run.output.assert_exit_code(0);
    assert!(run.request_times[2] - run.request_times[1] >= Duration::from_secs(2));
    let status = server.get_status(WEB).await;
    assert_eq!((&status["generation"], status["certificate"].str()), (&json!(1), &*run.host.read("web.crt")));
}

#[tokio::test]
async fn retry_count_and_delay_are_bounded() {
    let server = Server::start().await;
    let repeated = apply_through_proxy(&server, |_, _| Some(create_unavailable_response("0"))).await;
    let postponed = apply_through_proxy(&server, |_, _| Some(create_unavailable_response("3600"))).await;
    for (run, expected_request_count) in [(repeated, 5), (postponed, 1)] {
        assert_eq!(run.output.assert_exit_code(1).json()["error"]["code"], "unavailable");
        assert_eq!(run.request_times.len(), expected_request_count);
    }
}

#[tokio::test]
async fn only_unavailable_entry_is_retried() {
    let server = Server::start().await;
    let run = apply_through_proxy(&server, |index, mut body| {
        body["x509_certificates"]["web"] = json!({"error": {"code": "unavailable", "detail": "retry the request"}});
        (index == 1)
            .then(|| (StatusCode::CONFLICT, [("content-type", "application/json")], body.to_string()).into_response())
    })
    .await;
    assert_eq!(run.output.assert_exit_code(0).json()["x509_certificates"]["db"]["action"], "created");
    assert_eq!((run.host.exists("web.crt"), run.host.exists("db.crt"), run.request_times.len()), (true, true, 3));
}
