//! Recovery from SIGKILL at arbitrary points.

use std::time::Duration;

use fastrand::Rng;

use super::workload::Workload;
use crate::support::*;

#[tokio::test]
async fn kill_under_load_loses_no_acknowledged_write_and_leaves_no_partial_write() {
    let (mut server, mut rng) = (Server::start().await, Rng::with_seed(1));
    let (mut workload, mut earlier_workloads) = (Workload::new(), Vec::new());
    for kill_number in 1..=5 * effort_multiplier() {
        println!("kill {kill_number}");
        let client = server.client.clone();
        let kill = async {
            workload.wait_for_successes(rng.usize(1..40)).await;
            // A blocking sleep, because tokio's timers have only millisecond resolution.
            std::thread::sleep(Duration::from_micros(rng.u64(..3000)));
            server.kill().await;
        };
        workload.run_during(&client, kill).await;
        server.restart().await;
        workload.assert_consistent(&server).await;
        let next = workload.next_round(&server).await;
        earlier_workloads.push(std::mem::replace(&mut workload, next));
    }
    assert!(earlier_workloads.iter().all(|workload| workload.disconnect_count() > 0), "a kill interrupted no request");
    for workload in earlier_workloads {
        workload.assert_acknowledged_writes(&server).await;
    }
    if server.env.postgres_url().is_none() {
        assert_eq!(server.env.run_sql("PRAGMA integrity_check"), "ok\n");
    }
}

#[tokio::test]
async fn server_starts_after_kill_during_first_startup() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..effort_multiplier() {
        let env = TestEnvironment::new().await;
        let mut delay = Duration::from_millis(2);
        // Each attempt runs longer than the previous one, until one writes the admin token.
        while !env.files.path("data/admin.token").exists() || rng.bool() {
            let _killed = Process::spawn(env.command(&["serve", "--listen=127.0.0.1:0"]));
            tokio::time::sleep(delay).await;
            delay = delay.mul_f64(1.0 + rng.f64() / 2.0);
            assert!(delay < Duration::from_secs(60), "the server never wrote admin.token");
        }
        let server = Server::start_on(&env, &[]).await;
        assert_eq!(server.list_items(X509_ISSUERS).await.pluck("name"), ["default", "root"]);
        for (path, spec) in minimal_specs() {
            server.put_spec(path, spec).await.assert_action("created");
        }
    }
}

#[tokio::test]
async fn kill_during_master_key_rotation_loses_no_key() {
    let (server, mut rng) = (Server::start().await, Rng::with_seed(3));
    let (env, workload) = (&server.env, Workload::new());
    workload.run_during(&server, workload.wait_for_successes(40)).await;
    env.run_cli(&["master-key", "add", "data/master.key"]);
    let start = std::time::Instant::now();
    env.run_cli(&["master-key", "rotate"]);
    let rotation_duration = start.elapsed();
    for _ in 0..3 * effort_multiplier() {
        env.run_cli(&["master-key", "add", "data/master.key"]);
        let _killed = Process::spawn(env.command(&["master-key", "rotate"]));
        tokio::time::sleep(rotation_duration.mul_f64(rng.f64())).await;
    }
    workload.assert_consistent(&server).await;
    env.run_cli(&["master-key", "add", "data/master.key"]);
    env.run_cli(&["master-key", "rotate"]);
    env.files.run_shell("tail -n 1 data/master.key >newest.key");
    workload.assert_consistent(&*Server::start_on(env, &["--master-key-file=newest.key"]).await).await;
}
