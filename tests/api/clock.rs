//! A system clock that is temporarily or permanently wrong must cause no lasting damage.

use crate::support::*;

fn with_auto_renew(spec: &Value) -> Value {
    merge(spec, json!({"auto_renew": true, "lifetime": "90d"}))
}

#[tokio::test]
async fn put_replaces_certificate_that_was_signed_while_clock_was_ahead() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        server.jump_clock(70 * DAY);
        server.put_spec(path, &spec).await.assert_action("created");
        server.jump_clock(-70 * DAY);
        assert_contains(&server.get_status(path).await["warnings"].to_string(), "not valid yet");
        let repaired = server.put_spec(path, &spec).await.assert_reissued(&["not_yet_valid"]);
        assert_eq!(repaired["status"]["not_before"].unix_time(), server.now() - 60);
        server.put_spec(path, &spec).await.assert_action("unchanged");
    }
    download_files(&server, WEB).await.verify_certificate("");
}

#[tokio::test]
async fn requested_future_start_is_kept() {
    let server = InProcessServer::start().await;
    let [not_before, not_after] = [10, 40].map(|days| format_rfc3339(server.now() + days * DAY));
    for (path, spec) in minimal_specs() {
        let spec = merge(&spec, json!({"not_before": not_before, "not_after": not_after, "auto_renew": true}));
        let first = server.put_spec(path, &spec).await.assert_action("created");
        server.run_due_jobs().await;
        server.put_spec(path, &spec).await.assert_action("unchanged").assert_same_certificate(&first);
    }
}

#[tokio::test]
async fn renewal_during_jump_is_repaired_with_and_without_restart() {
    for restarts in [false, true] {
        let server = InProcessServer::start_with(&[METRICS_FLAG]).await;
        let real_time = server.now();
        for (path, spec) in minimal_specs() {
            server.put_spec(path, with_auto_renew(&spec)).await.assert_action("created");
        }
        server.jump_clock(70 * DAY);
        server.run_due_jobs().await;
        assert_eq!(server.scrape_metrics().await.get("clock_jumps_total"), 1);
        server.jump_clock(-70 * DAY);
        let server = if restarts { InProcessServer::start_at(&server.env, real_time, &[]).await } else { server };
        server.run_due_jobs().await;
        for (path, _) in minimal_specs() {
            let history = server.list_items(format!("{path}/history")).await;
            assert_eq!((history.array().len(), &history[0]["reasons"]), (3, &json!(["not_yet_valid"])));
        }
        download_files(&server, WEB).await.verify_certificate("");
    }
}

#[tokio::test]
async fn clock_that_is_behind_replaces_nothing() {
    let server = InProcessServer::start().await;
    let spec = with_auto_renew(&minimal_specs()[0].1);
    let first = server.put_spec(WEB, &spec).await.assert_action("created");
    let booted_without_clock = InProcessServer::start_at(&server.env, DAY, &[]).await;
    server.jump_clock(-70 * DAY);
    for server in [&server, &booted_without_clock] {
        server.run_due_jobs().await;
        server.put_spec(WEB, &spec).await.assert_action("unchanged").assert_same_certificate(&first);
    }
}

#[tokio::test]
async fn retention_waits_until_jump_has_settled() {
    const FLAGS: [&str; 2] = ["--keep-ended-certificates=7d", "--keep-events=30d"];
    let server = InProcessServer::start_with(&FLAGS).await;
    for name in ["first", "second", "third"] {
        server.put_spec(format!("{X509}/{name}"), &minimal_specs()[0].1).await.assert_action("created");
        server.delete(format!("{X509}/{name}?revoke=true")).await.assert_status(204);
    }
    let count_rows = || server.env.run_sql("SELECT count(*) FROM revocations; SELECT count(*) FROM events;");
    let before = count_rows();
    InProcessServer::start_at(&server.env, server.now() + YEAR, &FLAGS).await.run_due_jobs().await;
    server.jump_clock(YEAR);
    server.run_due_jobs().await;
    server.advance_clock(CLOCK_SETTLE_TIME - 1);
    server.run_due_jobs().await;
    assert_eq!(count_rows(), before);

    server.advance_clock(1);
    server.run_due_jobs().await;
    server.get(format!("{X509}/second/history")).await.assert_status(404);
}

#[tokio::test]
async fn revocation_during_jump_covers_every_live_generation() {
    let server = InProcessServer::start().await;
    for _ in 0..3 {
        server.put_spec(format!("{WEB}?reissue=always"), &minimal_specs()[0].1).await;
    }
    server.jump_clock(YEAR);
    assert_eq!(server.post(format!("{WEB}/revoke"), json!({})).await.assert_status(200)["revoked"].array().len(), 3);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn replica_that_is_ahead_of_postgres_reports_skew_and_uses_database_time() {
    let server = InProcessServer::start().await;
    let first = server.put_spec(WEB, with_auto_renew(&minimal_specs()[0].1)).await.assert_action("created");
    let earlier = InProcessServer::start_at(&server.env, server.now() - 80 * DAY, &[]).await;
    earlier.put_spec(ALICE, with_auto_renew(&minimal_specs()[1].1)).await.assert_action("created");

    let library = server.env.files.run_shell("faketime -m -f +0 printenv LD_PRELOAD");
    let mut command = server.env.command(&["serve", "--listen=127.0.0.1:0", METRICS_FLAG]);
    command.env("LD_PRELOAD", library.trim()).env("FAKETIME", "+70d").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let skewed = Server::start_command(&server.env, command).await;
    let skew = skewed.scrape_metrics().await.get("clock_skew_seconds");
    assert!((69 * DAY..71 * DAY).contains(&skew), "{skew}");
    assert_contains(&skewed.read_logs(), "differs from the database server's");

    // A renewal step handles X.509 before SSH, so this shows that it has passed over `WEB`.
    wait_until("the renewal", async || (server.get_status(ALICE).await["generation"] == 2).then_some(())).await;
    server.get(WEB).await.assert_same_certificate(&first);
    let created = skewed.put_spec(format!("{WEB}-new"), &minimal_specs()[0].1).await.assert_action("created");
    for status in [&server.get_status(ALICE).await, &created["status"]] {
        assert!(status["not_before"].unix_time() <= wall_clock_now(), "{status}");
    }
}
