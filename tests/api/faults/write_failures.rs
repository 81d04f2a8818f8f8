//! A database that is reachable but fails writes.

use futures_util::future::{join, join_all};

use super::workload::Workload;
use crate::support::*;

/// `start_failure` makes writes fail, and returns a closure that repairs them. The server must recover without a
/// restart.
async fn assert_recovers<Repair: FnOnce()>(
    server: &Client,
    workload: &Workload,
    start_failure: impl FnOnce() -> Repair,
) {
    let spec = json!({"sans": ["web.internal"]});
    let before = server.put_spec(WEB, &spec).await;
    let inject_fault = async {
        workload.wait_for_successes(20).await;
        let repair = start_failure();
        workload.wait_for_rejections(20).await;
        server.put_spec(format!("{WEB}?reissue=always"), &spec).await.assert_error(503, "unavailable");
        server.put_spec(WEB, &spec).await.assert_action("unchanged").assert_same_certificate(&before);
        repair();
        workload.wait_for_successes(20).await;
    };
    workload.run_during(server, inject_fault).await;
    assert_eq!(workload.disconnect_count(), 0);
    server.get(WEB).await.assert_same_certificate(&before);
    workload.assert_consistent(server).await;
}

/// A file size limit simulates a full disk, which only root could create safely. It also makes writes to the log fail.
#[tokio::test]
#[cfg(target_os = "linux")]
async fn server_recovers_from_full_disk_on_sqlite() {
    let (env, mut rng) = (TestEnvironment::with_sqlite(), fastrand::Rng::with_seed(4));
    let serve = env.command(&["serve", "--listen=127.0.0.1:0"]);
    let mut shell = std::process::Command::new("bash");
    shell.args(["-c", "trap '' XFSZ; exec \"$@\"", "-"]).arg(serve.get_program()).args(serve.get_args());
    shell.env_clear();
    let mut process = Process::spawn(shell);
    let (server, pid) = (env.client(&process.wait_for_url().await.unwrap()), process.id());
    let set_file_size_limit = |bytes: &str| drop(env.files.run_shell(&format!("prlimit --pid {pid} --fsize={bytes}:")));
    let (mut workload, mut earlier_workloads) = (Workload::new(), Vec::new());
    for round in 0..2 * effort_multiplier() {
        // In the first round the limit is reached in the middle of a write. In later rounds no write is possible.
        let max_file_size = || match round {
            0 => env.files.path("data/steadycert.db-wal").metadata().unwrap().len() + rng.u64(..100_000),
            _ => 0,
        };
        assert_recovers(&server, &workload, || {
            set_file_size_limit(&{ max_file_size }().to_string());
            || set_file_size_limit("unlimited")
        })
        .await;
        let next = workload.next_round(&server).await;
        earlier_workloads.push(std::mem::replace(&mut workload, next));
    }
    drop(process);
    let server = Server::start_on(&env, &[]).await;
    for workload in earlier_workloads {
        workload.assert_acknowledged_writes(&server).await;
    }
    assert_eq!(env.run_sql("PRAGMA integrity_check"), "ok\n");
}

/// On Postgres, the injected error is `disk_full`.
#[tokio::test]
async fn server_recovers_from_failed_insert_in_any_table() {
    let (server, mut workload) = (Server::start().await, Workload::new());
    let env = &server.env;
    for table in ["certificates", "issued", "events"] {
        assert_recovers(&server, &workload, || {
            let cleanup_sql = env.inject_write_failure("INSERT", table, "true");
            move || drop(env.run_sql(&cleanup_sql))
        })
        .await;
        workload = workload.next_round(&server).await;
    }
}

/// A deferred constraint lets every statement succeed, and fails the `COMMIT` itself.
#[tokio::test]
async fn server_recovers_from_failed_commit() {
    let server = Server::start().await;
    let env = &server.env;
    let (setup_sql, cleanup_sql) = match env.postgres_url() {
        None => (
            "CREATE TABLE orphans (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES orphans DEFERRABLE INITIALLY DEFERRED);
             CREATE TRIGGER fail_write AFTER INSERT ON events BEGIN INSERT INTO orphans (parent) VALUES (-1); END;",
            "DROP TRIGGER fail_write",
        ),
        Some(_) => (
            "CREATE FUNCTION fail_write() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE io_error; END';
             CREATE CONSTRAINT TRIGGER fail_write AFTER INSERT ON events INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION fail_write();",
            "DROP FUNCTION fail_write CASCADE",
        ),
    };
    assert_recovers(&server, &Workload::new(), || {
        env.run_sql(setup_sql);
        || drop(env.run_sql(cleanup_sql))
    })
    .await;
}

#[tokio::test]
async fn failed_write_does_not_fail_other_writes_in_group_commit() {
    let server = Server::start().await;
    let env = server.env.clone();
    env.inject_write_failure("INSERT", "events", "NEW.name LIKE 'bad%'");
    // While another client holds the write lock, the requests queue up for one group commit.
    let lock_holder = std::thread::spawn(move || {
        let shell = if env.postgres_url().is_some() { r"\!" } else { ".shell" };
        env.files.write("hold", "touch held; sleep 0.5");
        env.run_sql(&format!("BEGIN; UPDATE meta SET sequence = sequence + 1;\n{shell} sh hold\nCOMMIT;"));
    });
    wait_until("the lock", async || server.env.files.path("held").exists().then_some(())).await;
    let put = |kind: &str, count| {
        let paths: Vec<_> = (0..count).map(|n| format!("{X509}/{kind}-{n}")).collect();
        join_all(paths.iter().map(|path| server.put_spec(path, json!({"sans": ["a.internal"]})).into_future()))
    };
    let (successes, failures) = join(put("good", 40), put("bad", 3)).await;
    lock_holder.join().unwrap();
    for response in successes {
        server
            .get(format!("{X509}/{}", response["name"].str()))
            .await
            .assert_same_certificate(&response.assert_action("created"));
    }
    for (n, response) in failures.into_iter().enumerate() {
        response.assert_error(503, "unavailable");
        server.get(format!("{X509}/bad-{n}/history")).await.assert_status(404);
    }
    assert_eq!(server.list_items(X509).await.array().len(), 40);
}

#[tokio::test]
async fn stored_crl_is_served_during_write_failure_only_if_complete_and_fresh() {
    let server = InProcessServer::start().await;
    let crl = format!("{X509_ISSUERS}/default/crl");
    server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    let first = server.get(&crl).await.assert_status(200);
    server.env.inject_write_failure("INSERT", "crls", "1 = 1");
    server.advance_clock(6 * DAY);
    server.get(&crl).await.assert_error(503, "unavailable");
    server.advance_clock(-DAY);
    assert_eq!(server.get(&crl).await.assert_status(200).bytes, first.bytes);
    server.post(format!("{WEB}/revoke"), json!({})).await.assert_status(200);
    server.get(&crl).await.assert_error(503, "unavailable");
}
