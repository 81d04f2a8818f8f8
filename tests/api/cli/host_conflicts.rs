//! Multiple hosts that apply the same certificate name.

use super::host::*;
use crate::support::*;

#[tokio::test]
async fn second_host_is_rejected_without_take_over() {
    let server = Server::start().await;
    let [alpha, beta] = ["alpha", "beta"].map(|name| Host::with_name(name, &server, WEB_DOCUMENT));
    alpha.apply(&[]).assert_exit_code(0);
    let stored = server.get(format!("{X509}/web")).await.assert_status(200);
    assert_eq!(stored["labels"], json!({"steadycert.host": "alpha"}));

    beta.apply(&["--dry-run"]).assert_fails_with("is stored on the host `alpha`");
    beta.apply(&[]).assert_fails_with("--take-over");
    assert!(!beta.exists("tls"));
    beta.write_document("x509_certificates: {web: {spec: {sans: [web.internal]}}}");
    beta.apply(&[]).assert_fails_with("is stored on the host `alpha`");
    assert_eq!(server.get(format!("{X509}/web")).await.json, stored.json);

    beta.write_document(WEB_DOCUMENT);
    beta.apply(&["--take-over"]).assert_exit_code(0);
    assert_eq!(beta.apply_json(&[])["changed"], false);
    alpha.apply(&[]).assert_fails_with("is stored on the host `beta`");
}

#[tokio::test]
async fn exactly_one_concurrent_host_acquires_name() {
    let server = Server::start().await;
    let policy = json!({"spec": {"x509": {"issuers": ["default"], "sans": ["web.internal"]}}});
    server.put("/v1/policies/web", policy).await.assert_action("created");

    for (name, actions, generations) in [("new", json!(["write"]), 1), ("unlabelled", json!(["write", "read"]), 2)] {
        let grant = json!({"spec": {"policies": ["web"], "names": ["*"], "actions": actions}});
        let token = server.put(format!("/v1/tokens/{name}"), grant).await.assert_action("created");
        let writer = server.with_token(token["secret"].str());
        if name == "unlabelled" {
            let spec = json!({"spec": {"policy": "web", "sans": ["web.internal"]}});
            server.put(format!("{X509}/{name}"), spec).await.assert_action("created");
        }
        let document = WEB_DOCUMENT.replace("web:", &format!("{name}:")).replace("spec: {", "spec: {policy: web, ");
        let hosts = ["a", "b", "c"].map(|name| Host::with_name(name, &writer, &document));
        // By the time a host waits for its directory lock, it has planned and found the name unclaimed.
        let locks = hosts.each_ref().map(|host| {
            host.run_shell("mkdir tls");
            let directory = std::fs::File::open(host.path("tls")).unwrap();
            directory.lock().unwrap();
            directory
        });
        let runs = hosts.each_ref().map(|host| host.spawn(&[]));
        for run in &runs {
            run.wait_for_output("stderr", "Waiting for another run").await;
        }
        drop(locks);

        let mut winners = 0;
        for run in runs {
            match run.wait_for_exit().await {
                run if run.code == Some(0) => winners += 1,
                run => drop(run.assert_fails_with("is stored on the host")),
            }
        }
        assert_eq!(winners, 1);
        assert_eq!(server.get(format!("{X509}/{name}")).await["status"]["generation"], generations);
    }
}
