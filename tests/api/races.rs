//! Concurrent requests, through one process and through two.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn concurrent_puts_issue_one_certificate() {
    let server = Server::start().await;
    assert_concurrent_puts_issue_once(&[&server]).await;
}

#[tokio::test]
async fn concurrent_puts_to_two_processes_issue_one_certificate() {
    let primary = Server::start().await;
    assert_concurrent_puts_issue_once(&[&primary, &primary.start_replica().await]).await;
}

#[tokio::test]
async fn concurrent_puts_of_different_specs_each_store_certificate() {
    let primary = Server::start().await;
    let servers = [&primary, &primary.start_replica().await];
    let responses =
        send_concurrently(&servers, 16, |server, n| server.put_spec(WEB, json!({"sans": [format!("{n}.internal")]})))
            .await;
    let history = primary.list_items(format!("{WEB}/history")).await;
    for (n, response) in responses.iter().enumerate() {
        assert_eq!(response["status"]["normalized"]["sans"], json!([format!("DNS:{n}.internal")]), "{response:?}");
        assert!(history.pluck("serial").contains(&response["status"]["serial"].str()));
    }
    let generations: BTreeSet<_> =
        responses.iter().map(|response| response["status"]["generation"].as_u64().unwrap()).collect();
    assert_eq!(generations, (1..=16).collect());
}

#[tokio::test]
async fn exactly_one_concurrent_put_with_same_etag_succeeds() {
    let primary = Server::start().await;
    let servers = [&primary, &primary.start_replica().await];
    let first = primary.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    let write = |server: &Server, n| server.put_spec(WEB, json!({"sans": [format!("{n}.internal")]}));
    let responses =
        send_concurrently(&servers, 16, |server, n| write(server, n).header("if-match", first.header("etag"))).await;
    let count = |status| responses.iter().filter(|response| response.status == status).count();
    assert_eq!((count(200), count(412)), (1, 15), "{responses:?}");
}

#[tokio::test]
async fn replica_never_serves_stale_data() {
    let primary = Server::start().await;
    let replica = primary.start_replica().await;
    for (path, spec) in minimal_specs() {
        let first = primary.put_spec(path, &spec).await.assert_action("created");
        replica.put_spec(path, &spec).await.assert_action("unchanged").assert_same_certificate(&first);
        let second = primary.put_spec(path, merge(&spec, json!({"lifetime": "1d"}))).await.assert_action("reissued");
        replica.get(path).await.assert_same_certificate(&second);
        replica.put_spec(path, &spec).await.assert_action("reissued");
        primary.delete(path).await.assert_status(204);
        replica.put_spec(path, &spec).await.assert_action("created");
    }
}

#[tokio::test]
async fn replicas_started_concurrently_on_new_database_share_issuers() {
    for _ in 0..6 * effort_multiplier() {
        let env = TestEnvironment::new().await;
        let servers = join_all((0..5).map(|_| Server::start_on(&env, &[]))).await;
        let responses = send_concurrently(&servers.iter().collect::<Vec<_>>(), servers.len(), |server, n| {
            server.put_spec(format!("{X509}/{n}"), json!({"sans": ["web.internal"]}))
        })
        .await;
        let roots: BTreeSet<_> = responses
            .into_iter()
            .map(|response| response.assert_action("created")["status"]["ca"].to_string())
            .collect();
        assert_eq!(roots.len(), 1);
    }
}

async fn assert_concurrent_puts_issue_once(servers: &[&Server]) {
    for (path, spec) in minimal_specs() {
        for (generation, action, lifetime) in [(1, "created", "1d"), (2, "reissued", "2d")] {
            let spec = merge(&spec, json!({"lifetime": lifetime}));
            let responses = send_concurrently(servers, 64, |server, _| server.put_spec(path, &spec)).await;
            let (mut winners, losers): (Vec<_>, Vec<_>) =
                responses.into_iter().partition(|response| response["changed"] == true);
            assert_eq!(winners.len(), 1, "{losers:?}");
            let winner = winners.remove(0).assert_action(action);
            for loser in losers {
                loser.assert_action("unchanged").assert_same_certificate(&winner);
            }
            assert_eq!(winner["status"]["generation"], generation);
            assert_eq!(servers[0].list_items(format!("{path}/history")).await.array().len(), generation);
        }
    }
}

async fn send_concurrently<R>(servers: &[&Server], count: usize, request: impl Fn(&Server, usize) -> R) -> Vec<Response>
where
    R: IntoFuture<Output = Response>,
{
    join_all((0..count).map(|n| request(servers[n % servers.len()], n).into_future())).await
}
