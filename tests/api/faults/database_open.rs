//! Opening a database concurrently with other servers, or one that a newer release has migrated.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
#[ignore = "needs Postgres; tests/run includes it"]
async fn concurrent_startup_on_empty_postgres_creates_one_ca() {
    for _ in 0..2 * effort_multiplier() {
        let env = TestEnvironment::new().await;
        let start = |host: usize| {
            let mut serve = steadycert_command();
            serve.args(["serve", "--listen=127.0.0.1:0", "--master-key-file=data/master.key"]);
            serve.args([format!("--data-dir=host{host}"), format!("--database-url={}", env.postgres_url().unwrap())]);
            serve.current_dir(env.files.path(""));
            Process::spawn(serve)
        };
        let mut hosts = [0, 1, 2].map(start);
        let urls = join_all(hosts.iter_mut().map(Process::wait_for_url)).await;
        let token = env.files.run_shell("cat host*/admin.token");
        assert_eq!(token.lines().count(), 1, "only the valid admin.token must remain");
        let mut trust_anchors = BTreeSet::new();
        for url in urls {
            let server = Client::new(&url.unwrap(), token.trim(), b"");
            for (path, spec) in minimal_specs() {
                trust_anchors.insert(
                    server.put_spec(format!("{path}?reissue=always"), spec).await["status"]["ca"].str().to_owned(),
                );
            }
            let events = server.list_items("/v1/events").await;
            assert_eq!(events.pluck("kind").iter().filter(|kind| kind.ends_with("_issuer")).count(), 4);
        }
        assert_eq!(trust_anchors.len(), 2);
    }
}

#[tokio::test]
async fn every_command_rejects_database_from_newer_release_without_modifying_it() {
    let mut server = Server::start().await;
    server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    server.terminate().await;
    let env = &server.env;
    env.run_sql(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         SELECT 999, 'from the future', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1",
    );
    let state = || (env.physical_state(), env.admin_token(), env.files.read("data/master.key"));
    let before = state();
    assert_contains(&Server::assert_start_fails(env, &[]).await, "newer release");
    for command in [["backup", "backup"], ["master-key", "rotate"], ["admin-token", "reset"]] {
        assert_contains(&env.assert_cli_fails(&command), "newer release");
    }
    assert!(state() == before && !env.files.path("backup").exists());
}
