//! A database that disappears, before the server starts or while it runs.

use crate::support::*;

const REFUSAL: &str = "has had a CA";

async fn fetch_root(server: &Client) -> String {
    server.download(format!("{X509_ISSUERS}/root/ca.pem")).await
}

fn drop_database(env: &TestEnvironment) {
    match env.postgres_url() {
        None => env.files.run_shell("rm data/steadycert.db*"),
        Some(_) => env.run_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public"),
    };
}

#[tokio::test]
async fn lost_database_fails_startup_until_restored_or_replaced_on_purpose() {
    // Version 0.1.0 wrote the same data directory without `ca.state`.
    for prepare_directory in ["true", "rm data/ca.state", "echo a-token-of-my-own-choosing >data/admin.token"] {
        let mut server = Server::start().await;
        let (env, root, token) = (server.env.clone(), fetch_root(&server).await, server.env.admin_token());
        env.run_cli(&["backup", "backup"]);
        server.terminate().await;
        env.files.run_shell(prepare_directory);
        drop_database(&env);
        for _ in 0..2 {
            let message = Server::assert_start_fails(&env, &[]).await;
            for expected in [REFUSAL, "--database-url", "steadycert restore", "--data-dir"] {
                assert_contains(&message, expected);
            }
        }

        env.run_cli(&["restore", "backup"]);
        server.restart().await;
        assert_eq!(fetch_root(&server.with_token(&token)).await, root);
        server.terminate().await;

        drop_database(&env);
        let message = Server::assert_start_fails(&env, &[]).await;
        for path in message.split_once("remove these files:").unwrap().1.split_whitespace() {
            std::fs::remove_file(path).unwrap();
        }
        server.restart().await;
        assert_ne!(fetch_root(&server).await, root);
    }
}

#[tokio::test]
async fn moved_sqlite_file_fails_startup_and_keeps_its_write_ahead_log() {
    let mut server = Server::start_on(&TestEnvironment::with_sqlite(), &[]).await;
    let env = server.env.clone();
    let created = server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    server.kill().await;
    for script in ["mv data/steadycert.db moved.db", "touch data/steadycert.db"] {
        env.files.run_shell(script);
        assert_contains(&Server::assert_start_fails(&env, &[]).await, REFUSAL);
    }
    env.files.run_shell("mv moved.db data/steadycert.db");
    server.restart().await;
    server.get(WEB).await.assert_same_certificate(&created);
    server.terminate().await;

    env.files.run_shell("mv data/steadycert.db moved.db; sqlite3 unrelated.db 'CREATE TABLE t (x)'");
    for flag in ["--database-url=sqlite://typo.db", "--database-url=sqlite://unrelated.db"] {
        assert_contains(&Server::assert_start_fails(&env, &[flag]).await, REFUSAL);
    }
    let server = Server::start_on(&env, &["--database-url=sqlite://moved.db"]).await;
    server.get(WEB).await.assert_same_certificate(&created);

    let mut serve = steadycert_command();
    serve.args(["serve", "--listen=127.0.0.1:0", "--data-dir"]).arg(env.files.path("empty"));
    Process::spawn(serve).wait_for_url().await.unwrap();
}

#[tokio::test]
async fn first_start_that_failed_after_generating_token_can_be_repeated() {
    // A database that is migrated but rejects its first write.
    let mut server = Server::start_with(&["--no-default-issuers"]).await;
    server.terminate().await;
    let env = server.env.clone();
    env.run_sql("UPDATE meta SET master_key = NULL, issuer_epoch = 0; DELETE FROM resources; DELETE FROM events");
    env.files.run_shell("rm data/ca.state data/admin.token");
    let cleanup_sql = env.inject_write_failure("INSERT", "resources", "true");
    assert_contains(&Server::assert_start_fails(&env, &[]).await, "cannot initialize");
    let token = env.admin_token();
    env.run_sql(&cleanup_sql);
    let server = Server::start_on(&env, &[]).await;
    assert_eq!(server.with_token(&token).list_items(X509_ISSUERS).await.pluck("name"), ["default", "root"]);
}

#[tokio::test]
async fn concurrent_first_starts_share_data_directory() {
    let env = TestEnvironment::new().await;
    let servers = futures_util::future::join_all((0..4).map(|_| Server::start_on(&env, &[]))).await;
    for server in &servers {
        assert_eq!(fetch_root(server).await, fetch_root(&servers[0]).await);
    }
}

#[tokio::test]
async fn server_acknowledges_no_write_after_sqlite_file_is_deleted_or_replaced() {
    let mut other = Server::start_on(&TestEnvironment::with_sqlite(), &[]).await;
    other.terminate().await;
    let overwrite_in_place =
        format!("cp '{}' data/steadycert.db", other.env.files.path("data/steadycert.db").display());
    let scripts = [
        &overwrite_in_place,
        "rm data/steadycert.db",
        "rm data/steadycert.db-wal",
        "cp data/steadycert.db copy; mv copy data/steadycert.db",
        "mv data old; cp -a old data",
        ": >data/steadycert.db",
    ];
    for (index, script) in scripts.into_iter().enumerate() {
        let server = Server::start_on(&TestEnvironment::with_sqlite(), &[]).await;
        let spec = json!({"sans": ["web.internal"]});
        server.put_spec(WEB, &spec).await.assert_action("created");
        // A checkpoint by another process modifies the file legitimately.
        if index > 0 {
            server.env.run_sql("PRAGMA wal_checkpoint(TRUNCATE)");
            server.put_spec(format!("{WEB}-1"), &spec).await.assert_action("created");
        }
        server.env.files.run_shell(script);
        // The write and the readiness check each detect the change without the other.
        if index % 2 == 1 {
            server.get("/readyz").await.assert_status(503);
        }
        server.put_spec(format!("{WEB}-2"), &spec).await.assert_error(503, "unavailable");
        server.put_spec(format!("{WEB}-2"), &spec).await.assert_error(503, "unavailable");
        server.post(format!("{WEB}/revoke"), json!({})).await.assert_error(503, "unavailable");
        server.get("/readyz").await.assert_status(503);
        assert_contains(&server.read_logs(), "was deleted or replaced");
    }
}
