//! Postgres outages during writes.

use tokio::task::spawn_blocking;

use super::postgres::{Cluster, ConnectionFault, FaultKind, Proxy};
use super::workload::Workload;
use crate::support::*;

/// The command tags that Postgres sends after it acquires the lock, inserts rows and commits.
const COMMAND_TAGS: [&str; 3] = ["UPDATE 1\0", "INSERT 0 ", "COMMIT\0"];

pub async fn start_server_on(url: &str) -> Server {
    let env = TestEnvironment::with_sqlite();
    env.run_cli(&["master-key", "new", "data/master.key"]);
    Server::start_on(&env, &[&format!("--database-url={url}")]).await
}

#[tokio::test]
#[ignore = "needs Postgres; tests/run includes it"]
async fn postgres_crash_or_restart_under_load_loses_no_write() {
    let cluster = Cluster::start();
    let (server, mut workload) = (start_server_on(&cluster.get_url()).await, Workload::new());
    for mode in ["immediate", "fast"].into_iter().cycle().take(1 + effort_multiplier()) {
        let restart = async {
            workload.wait_for_successes(30).await;
            let (to_stop, to_start) = (cluster.clone(), cluster.clone());
            spawn_blocking(move || to_stop.stop_server(mode)).await.unwrap();
            server.get("/readyz").await.assert_status(503);
            server.get("/healthz").await.assert_status(200);
            spawn_blocking(move || to_start.start_server()).await.unwrap();
            workload.wait_for_successes(30).await;
        };
        workload.run_during(&server, restart).await;
        assert_eq!(workload.disconnect_count(), 0);
        workload.assert_consistent(&server).await;
        workload = workload.next_round(&server).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres; tests/run includes it"]
async fn connection_loss_at_each_commit_step_loses_no_write() {
    let cluster = Cluster::start();
    let proxy = Proxy::start(&cluster).await;
    let (server, mut workload) = (start_server_on(&proxy.url).await, Workload::new());

    // The commit succeeds but its acknowledgement is lost. The server returns 503, and the retry finds the stored
    // certificate.
    let spec = json!({"sans": ["web.internal"]});
    let fault = proxy.inject_fault(ConnectionFault { trigger: "COMMIT\0", kind: FaultKind::Disconnect });
    tokio::join!(biased; fault, server.put_spec(WEB, &spec).into_future()).1.assert_error(503, "unavailable");
    assert_eq!(server.put_spec(WEB, &spec).await.assert_action("unchanged")["status"]["generation"], 1);

    let disconnects = COMMAND_TAGS
        .into_iter()
        .cycle()
        .take(3 * effort_multiplier())
        .map(|trigger| ConnectionFault { trigger, kind: FaultKind::Disconnect });
    // Each stall lasts until the server's query timeout, so they run only if `STEADYCERT_TEST_EFFORT` is above 1.
    let stalls = COMMAND_TAGS
        .into_iter()
        .take(effort_multiplier() - 1)
        .map(|trigger| ConnectionFault { trigger, kind: FaultKind::Stall });
    for fault in disconnects.chain(stalls) {
        let inject_fault = async {
            workload.wait_for_successes(10).await;
            proxy.inject_fault(fault).await;
            workload.wait_for_successes(20).await;
        };
        workload.run_during(&server, inject_fault).await;
        assert_eq!(workload.disconnect_count(), 0);
        workload.assert_consistent(&server).await;
        workload = workload.next_round(&server).await;
    }
}
