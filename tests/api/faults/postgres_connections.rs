//! Postgres URLs, TLS, encodings and connection poolers. psql is the reference for libpq's behaviour.

use std::{
    net::TcpListener,
    process::{Child, Command, Stdio},
    sync::Arc,
};

use super::outages::start_server_on;
use super::postgres::Cluster;
use crate::support::*;

fn create_environment() -> Arc<TestEnvironment> {
    let env = TestEnvironment::with_sqlite();
    env.run_cli(&["master-key", "new", "data/master.key"]);
    env
}

/// Returns whether the server started, and its log.
async fn try_start(env: &TestEnvironment, url: &str, variables: &[(&str, &str)]) -> (bool, String) {
    let mut serve = env.command(&["serve", "--listen=127.0.0.1:0", "--log-level=trace", "--database-url", url]);
    serve.env("HOME", env.files.path("")).env_remove("SSL_CERT_DIR").envs(variables.iter().copied());
    let mut process = Process::spawn(serve);
    (process.wait_for_url().await.is_some(), process.read_logs())
}

/// For a program that cannot listen on port 0.
fn find_free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[tokio::test]
async fn unsupported_parameter_is_rejected_by_name_without_its_value() {
    let env = create_environment();
    let url = format!("postgres://user@localhost/none?host={}", env.files.path("").display());
    for name in ["sslpassword", "sslcrl", "channel_binding", "target_session_attrs", "ssl_mode"] {
        let (is_started, logs) = try_start(&env, &format!("{url}&{name}=open-sesame"), &[]).await;
        assert!(!is_started);
        assert_contains(&logs, &format!("`{name}` is not supported"));
        assert_not_contains(&logs, "open-sesame");
    }
    assert_contains(&try_start(&env, &url, &[("PGSSLCRL", "crl.pem")]).await.1, "PGSSLCRL is not supported");
    assert_contains(&try_start(&env, &url, &[("PGSSLMODE", "verify_full")]).await.1, "verify_full");
    assert_contains(&try_start(&env, "sqlite://ca.db?mode=ro", &[]).await.1, "`mode` is not supported");

    env.files.write("pgpass", "open-sesame\nlocalhost:5432:none:open-sesame\n");
    let logs = try_start(&env, &url, &[("PGPASSFILE", "pgpass")]).await.1;
    assert_contains(&logs, "cannot open the database");
    assert_not_contains(&logs, "open-sesame");
}

#[tokio::test]
#[ignore = "needs Postgres; tests/run includes it"]
async fn tls_verification_matches_libpq() {
    let (cluster, env, port) = (Cluster::start(), create_environment(), find_free_port());
    generate_external_ca(&env.files, "right", "");
    generate_external_ca(&env.files, "wrong", "");
    generate_external_leaf(&env.files, "server", "-CA right.pem -CAkey right.key -addext subjectAltName=DNS:localhost");
    cluster.files().write("data/server.crt", env.files.read("server.pem"));
    cluster.files().write("data/server.key", env.files.read("server.key"));
    cluster.files().write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 trust\n");
    cluster.files().run_shell("chown --reference data data/server.*");
    cluster.stop_server("fast");
    cluster.start_server_with(&format!("-c ssl=on -c listen_addresses=127.0.0.1 -p {port}"));

    // The host, the parameters, the system's roots, and whether the connection succeeds.
    let cases = [
        ("localhost", "sslmode=verify-full&sslrootcert=right.pem", "wrong.pem", true),
        ("localhost", "sslmode=verify-full&sslrootcert=wrong.pem", "right.pem", false),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=right.pem", "right.pem", false),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=right.pem", "wrong.pem", true),
        ("localhost", "sslmode=verify-ca", "right.pem", false),
        ("127.0.0.1", "sslmode=require&sslrootcert=right.pem", "wrong.pem", true),
        ("localhost", "sslmode=require&sslrootcert=wrong.pem", "right.pem", false),
        ("localhost", "sslmode=require&target_session_attrs=read-write", "wrong.pem", true),
        ("localhost", "sslrootcert=wrong.pem", "right.pem", false),
        ("localhost", "sslmode=allow", "wrong.pem", true),
    ];
    // libpq has `sslrootcert=system` only from version 16, and it never uses the system's roots by default.
    let system_cases = [
        ("localhost", "sslmode=verify-full", "right.pem", true),
        ("localhost", "sslmode=verify-full", "wrong.pem", false),
        ("localhost", "sslrootcert=system", "right.pem", true),
        ("127.0.0.1", "sslrootcert=system", "right.pem", false),
        ("localhost", "sslrootcert=system&sslmode=require", "right.pem", false),
    ];
    let assert_case = async |(host, parameters, system_roots, expected): (&str, &str, &str, bool), has_reference| {
        let url = format!("postgres://steadycert@{host}:{port}/postgres?hostaddr=127.0.0.1&{parameters}");
        if has_reference {
            let psql = env.files.try_shell(&format!("HOME=$PWD SSL_CERT_FILE={system_roots} psql -Xc '' '{url}'"));
            assert_eq!(psql.succeeded, expected, "psql {url}: {}", psql.stderr);
        }
        let (is_started, logs) = try_start(&env, &url, &[("SSL_CERT_FILE", system_roots)]).await;
        assert_eq!(is_started, expected, "{url}: {logs}");
    };
    for case in cases {
        assert_case(case, true).await;
    }
    for case in system_cases {
        assert_case(case, false).await;
    }
    for (root, expected) in [("right.pem", true), ("wrong.pem", false)] {
        env.files.run_shell(&format!("mkdir -p .postgresql; cp {root} .postgresql/root.crt"));
        assert_case(("localhost", "sslmode=require", "right.pem", expected), true).await;
    }
}

struct PgBouncer(Child);

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[tokio::test]
#[ignore = "needs Postgres; tests/run includes it"]
async fn pgbouncer_works_in_session_mode_and_is_rejected_in_transaction_mode() {
    let cluster = Cluster::start();
    let files = cluster.files();
    let directory = files.path("").display().to_string();
    for (port, pool_mode, round_robin) in [(6432, "session", 0), (6433, "transaction", 0), (6434, "transaction", 1)] {
        let config = format!(
            "[databases]\npostgres = host={directory} user=steadycert\n[pgbouncer]\nunix_socket_dir = {directory}\n\
             listen_port = {port}\nauth_type = any\npool_mode = {pool_mode}\nserver_round_robin = {round_robin}\n"
        );
        files.write("pgbouncer.ini", config);
        files.run_shell("chmod 644 pgbouncer.ini");
        let mut command = Command::new("pgbouncer");
        // PgBouncer does not run as root.
        command.args(nix::unistd::geteuid().is_root().then_some("--user=nobody"));
        let _pgbouncer = PgBouncer(command.arg(files.path("pgbouncer.ini")).stderr(Stdio::null()).spawn().unwrap());
        let url = format!("postgres://steadycert@localhost:{port}/postgres?host={directory}");
        let psql = format!("psql -Xc 'SELECT 1' '{url}'");
        wait_until("PgBouncer", async || files.try_shell(&psql).succeeded.then_some(())).await;
        if pool_mode == "session" {
            let server = start_server_on(&url).await;
            Fixture::build(&server).await.assert_intact(&server).await;
        } else {
            // Opens two server sessions for PgBouncer to choose from.
            files.run_shell(&format!("psql -X -c BEGIN -c \"\\! {psql}\" -c COMMIT '{url}'"));
            let (is_started, logs) = try_start(&create_environment(), &url, &[]).await;
            assert!(!is_started);
            assert_contains(&logs, "use session mode");
        }
    }
}

#[tokio::test]
#[ignore = "needs Postgres; tests/run includes it"]
async fn database_with_other_encoding_is_rejected_but_can_be_backed_up() {
    let cluster = Cluster::start();
    let server = start_server_on(&cluster.get_url()).await;
    for encoding in ["LATIN1", "SQL_ASCII"] {
        cluster.run_sql(&format!("CREATE DATABASE \"{encoding}\" ENCODING '{encoding}' TEMPLATE template0"));
        let url = format!("{}&dbname={encoding}", cluster.get_url());
        let flag = format!("--database-url={url}");
        assert_contains(&Server::assert_start_fails(&create_environment(), &[&flag]).await, encoding);

        cluster.files().run_shell(&format!("pg_dump '{}' | psql -Xq '{url}'", cluster.get_url()));
        server.env.run_cli(&["backup", "backup", &flag]);
        assert_contains(&server.env.assert_cli_fails(&["restore", "backup", &flag]), "UTF8 is required");
    }
}
