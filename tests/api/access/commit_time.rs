//! A caller's rights are checked when its write commits, and a revocation wins against any concurrent writer.

use std::cell::Cell;

use futures_util::future::{join, join_all};

use super::*;

/// Starts `requests` while another client holds the write lock, and then lets that client commit `statement`.
async fn race_with_statement<T>(server: &Server, statement: &str, requests: impl Future<Output = T>) -> T {
    let env = server.env.clone();
    let shell = if env.postgres_url().is_some() { r"\!" } else { ".shell" };
    let script =
        format!("BEGIN; UPDATE meta SET access_epoch = access_epoch + 1; {statement};\n{shell} sh pause\nCOMMIT;");
    env.files.write("pause", "touch locked; sleep 0.5; rm locked");
    let lock_holder = std::thread::spawn(move || env.run_sql(&script));
    let is_started = || server.env.files.path("locked").exists() || lock_holder.is_finished();
    wait_until("the lock", async || is_started().then_some(())).await;
    let output = requests.await;
    lock_holder.join().unwrap();
    output
}

#[tokio::test]
async fn apply_issues_nothing_after_its_token_or_policy_is_deleted() {
    for collection in ["token", "policy"] {
        let server = Server::start().await;
        let team = create_team(&server, "shop").await;
        let entries =
            Value::from_iter((0..30).map(|n| (format!("shop-{n}"), json!({"spec": team_spec(X509, "shop")}))));
        let apply = team.post("/v1/apply", json!({"x509_certificates": entries}));
        let deletion = format!("DELETE FROM resources WHERE collection = '{collection}'");
        race_with_statement(&server, &deletion, apply.into_future()).await;
        assert_eq!(server.env.run_sql("SELECT count(*) FROM resources WHERE name = 'shop'").trim(), "1");
        assert_eq!(server.list_items(X509).await, json!([]), "{collection}");
    }
}

#[tokio::test]
async fn no_write_commits_after_its_token_is_deleted() {
    let server = Server::start().await;
    let admin = create_token(&server, "second", json!({"admin": true})).await;
    let spec = json!({"sans": ["web.internal"]});
    let serial_path = issued_path(X509, &*server.put_spec(WEB, &spec).await);
    server
        .put_spec(format!("{SSH_ISSUERS}/user"), json!({"key_version": 2, "activate_after": "0s"}))
        .await
        .assert_status(200);
    let old_key = server.get_status(format!("{SSH_ISSUERS}/user")).await["keys"][0]["id"].clone();
    let events = server.list_items("/v1/events").await;
    let requests = [
        admin.put_spec(format!("{WEB}?reissue=always"), &spec),
        admin.get(format!("{WEB}/key.pem")),
        admin.post(format!("{WEB}/revoke"), json!({})),
        admin.post(format!("{serial_path}/revoke"), json!({})),
        admin.delete(WEB),
        admin.put_spec("/v1/tokens/third", json!({"admin": true})),
        admin.put_spec(format!("{SSH_ISSUERS}/new"), json!({})),
        admin.delete(format!("{SSH_ISSUERS}/host")),
        admin.post(format!("{SSH_ISSUERS}/user/keys/{}/retire", old_key.str()), json!({})),
    ];
    let responses = join_all(requests.map(IntoFuture::into_future));
    for response in race_with_statement(&server, "DELETE FROM resources WHERE name = 'second'", responses).await {
        response.assert_error(401, "unauthenticated");
    }
    assert_eq!(server.list_items("/v1/events").await, events);
}

#[tokio::test]
async fn write_commits_after_another_token_is_deleted() {
    let server = Server::start().await;
    let team = create_team(&server, "shop").await;
    create_team(&server, "other").await;
    let put = team.put_spec(format!("{X509}/shop-web"), team_spec(X509, "shop")).into_future();
    race_with_statement(&server, "DELETE FROM resources WHERE name = 'other'", put).await.assert_action("created");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn revocation_wins_against_writers_that_loop_forced_reissues() {
    let server = Server::start().await;
    let replica = server.start_replica().await;
    server.put_spec("/v1/policies/shop", team_policy("shop")).await.assert_action("created");
    let writer = create_token(&server, "shop", merge(&team_grant("shop"), json!({"actions": ["write"]}))).await;
    let writers = [writer.clone(), replica.with_token(writer.token.as_deref().unwrap())];
    for (name, method, suffix) in [("shop-a", "POST", "/revoke"), ("shop-b", "DELETE", "?revoke=true")] {
        let (path, generation, is_done) = (format!("{X509}/{name}"), Cell::new(0), Cell::new(false));
        let reissue_in_loop = async |writer: &Client| {
            while !is_done.get() {
                let response = writer.put_spec(format!("{path}?reissue=always"), team_spec(X509, "shop")).await;
                generation.set(generation.get().max(response["status"]["generation"].as_i64().unwrap_or_default()));
            }
        };
        let revoke = async {
            wait_until("several pages of history", async || (generation.get() > 100).then_some(())).await;
            let (issued_count, response) = (generation.get(), server.request(method, format!("{path}{suffix}")).await);
            is_done.set(true);
            assert!(response.status < 300, "{response:?}");
            issued_count as usize
        };
        let (issued_count, _) = join(revoke, join_all(writers.iter().cycle().take(8).map(&reissue_in_loop))).await;
        let history = server.list_items(format!("{path}/history")).await;
        let revoked_count = history.array().iter().rev().take_while(|item| item["revocation"].is_object()).count();
        // After a DELETE, a writer may create the name again.
        let expected_count = if method == "POST" { history.array().len() } else { issued_count };
        assert!(revoked_count >= expected_count, "{revoked_count} of {expected_count} are revoked");
    }
}
