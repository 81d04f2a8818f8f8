//! A Postgres switchover that leaves the old primary running and read-only.

use futures_util::future::join_all;

use super::outages::start_server_on;
use super::postgres::{Cluster, Proxy};
use crate::support::*;

fn query_ocsp(server: &Client, files: &ScratchDir) -> impl Future<Output = String> {
    let query = "openssl ocsp -issuer chain.pem -cert cert.pem -no_nonce";
    files.run_shell(&format!("{query} -reqout request"));
    let request = server.request("POST", format!("{X509_ISSUERS}/default/ocsp")).body(files.read_bytes("request"));
    async move {
        files.write("response", request.await.bytes);
        files.try_shell(&format!("{query} -respin response -CAfile ca.pem")).stdout
    }
}

#[tokio::test]
#[ignore = "needs Postgres; tests/run includes it"]
async fn no_connection_reads_from_read_only_former_primary() {
    let old_primary = Cluster::start();
    let proxy = Proxy::start(&old_primary).await;
    let server = start_server_on(&proxy.url).await;
    server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    let token = server.put_spec("/v1/tokens/ci", json!({"admin": true})).await.assert_action("created");
    let (client, files) = (server.with_token(token["secret"].str()), download_files(&server, WEB).await);
    // Concurrent requests open several lookup connections and several pooled ones.
    let assert_token_status = async |status| {
        for response in join_all((0..64).map(|_| client.get("/v1/tokens/ci").into_future())).await {
            response.assert_status(status);
        }
    };
    assert_token_status(200).await;
    assert_contains(&query_ocsp(&server, &files).await, "cert.pem: good");
    let idle_server = server.start_replica().await;
    assert_contains(&query_ocsp(&idle_server, &files).await, "cert.pem: good");

    // A standby is never used to serve requests, but it can be backed up.
    let new_primary = old_primary.start_standby();
    let database_flag = format!("--database-url={}", new_primary.get_url());
    assert_contains(&Server::assert_start_fails(&server.env, &[&database_flag]).await, "read-only");
    server.env.run_cli(&["backup", "backup", &database_flag]);

    old_primary.change_setting("default_transaction_read_only", "on").await;
    new_primary.run_sql("SELECT pg_promote()");
    let writer = Server::start_on(&server.env, &[&database_flag]).await;
    writer.post(format!("{WEB}/revoke"), json!({})).await.assert_status(200);
    writer.delete("/v1/tokens/ci").await.assert_status(204);

    // While the proxy still points to the old primary, no response is better than a stale one.
    idle_server.get("/readyz").await.assert_status(503);
    idle_server.get("/healthz").await.assert_status(200);
    assert_not_contains(&query_ocsp(&idle_server, &files).await, "cert.pem: good");

    proxy.redirect_to(&new_primary);
    assert_token_status(401).await;
    for server in [&server, &idle_server] {
        assert_contains(&query_ocsp(server, &files).await, "cert.pem: revoked");
        assert_eq!(server.list_items("/v1/tokens").await, writer.list_items("/v1/tokens").await);
        server.get("/readyz").await.assert_status(200);
        server.put_spec(format!("{WEB}-2?reissue=always"), json!({"sans": ["web.internal"]})).await["status"]["serial"]
            .str();
    }
}
