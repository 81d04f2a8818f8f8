//! `--watch`.

use nix::sys::signal::Signal;

use super::host::*;
use crate::support::*;

async fn wait_for_reloads(host: &Host, count: usize) {
    wait_until("a reload", async || (host.reload_count() >= count).then_some(())).await;
}

#[tokio::test]
async fn watch_wakes_for_renewal_before_interval() {
    let server = Server::start().await;
    let host = Host::new(&server, &WEB_DOCUMENT.replace("spec: {", "spec: {lifetime: 10s, renew_before: 9s, "));
    let watch = host.spawn(&["--watch", "--interval", "1d", "--json"]);
    watch.wait_for_output("stdout", "renewal_due").await;
    watch.send_signal(Signal::SIGTERM);
    let run = watch.wait_for_exit().await.assert_exit_code(0);
    assert!(host.reload_count() >= 2);
    assert!(run.stdout.lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["changed"] == true));
}

#[tokio::test]
async fn watch_survives_server_outage_and_invalid_document() {
    let mut server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    server.terminate().await;
    let watch = host.spawn(&["--watch", "--interval", "1d"]);
    watch.wait_for_output("stderr", "no response from the server").await;

    let listen = format!("--listen={}", server.url.trim_start_matches("http://"));
    let _server = Server::start_on(&server.env, &[&listen]).await;
    wait_for_reloads(&host, 1).await;

    host.write_document("x509_certificates: [");
    watch.send_signal(Signal::SIGHUP);
    watch.wait_for_output("stderr", "certs.yaml:1:").await;
    host.write_document(&WEB_DOCUMENT.replace("web.internal", "www.internal"));
    wait_for_reloads(&host, 2).await;
    assert_contains(&host.run_shell("openssl x509 -in tls/web.crt -noout -ext subjectAltName"), "www.internal");
}

#[tokio::test]
async fn watch_exits_if_initial_document_is_invalid() {
    let server = Server::start().await;
    let host = Host::new(&server, &WEB_DOCUMENT.replace("web.internal", "not a name"));
    host.spawn(&["--watch"]).wait_for_exit().await.assert_fails_with("certs.yaml:4:");
}
