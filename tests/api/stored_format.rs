//! Databases written by earlier builds: an upgrade must not reissue any certificate or lose any key.
//!
//! `tests/stored/N` contains a SQLite and a Postgres dump in format N, with the responses recorded at the time.
//! `UPDATE_STORED=1 tests/run stored_format` regenerates the latest format. Never regenerate a released format.
//!
//! The dumps contain no secrets. The master key and admin token are derived here, and the clock is fixed in 1999, so no
//! certificate becomes due during the test and the X.509 CAs expired long ago.

use std::{fs, path::PathBuf, sync::Arc};

use base64::prelude::*;
use steadycert::spec::Digest;

use crate::support::*;

const FIXTURE_TIME: i64 = 915_148_800;

fn write_known_secrets(env: Arc<TestEnvironment>) -> Arc<TestEnvironment> {
    env.files.run_shell("mkdir -p data");
    for file in ["master.key", "admin.token"] {
        env.files.write(&format!("data/{file}"), BASE64_STANDARD.encode(Digest::of(file.as_bytes()).0));
    }
    env
}

/// Returns the path without a file extension.
fn fixture_path(format: u32, env: &TestEnvironment) -> PathBuf {
    let database = if env.postgres_url().is_some() { "postgres" } else { "sqlite" };
    [env!("CARGO_MANIFEST_DIR"), "tests/stored", &format.to_string(), database].iter().collect()
}

async fn write_fixture(server: &InProcessServer, path: PathBuf) {
    let fixture = Fixture::build(server).await;
    let dump = match server.env.postgres_url() {
        None => server.env.dump_database(),
        // Omit the `SET` statements, which differ between Postgres versions.
        Some(url) => server.env.files.run_shell(&format!(
            r"pg_dump --no-owner --no-privileges --inserts '{url}' | grep -Ev '^(--|SET |SELECT |\\|$)'"
        )),
    };
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path.with_extension("sql"), dump).unwrap();
    fs::write(path.with_extension("json"), serde_json::to_string_pretty(&fixture).unwrap() + "\n").unwrap();
}

#[tokio::test]
async fn every_stored_format_opens_and_restores_without_changes() {
    let empty_server =
        InProcessServer::start_at(&write_known_secrets(TestEnvironment::new().await), FIXTURE_TIME, &[]).await;
    let latest_format = empty_server.env.run_sql("SELECT max(version) FROM _sqlx_migrations").trim().parse().unwrap();
    if std::env::var_os("UPDATE_STORED").is_some() {
        write_fixture(&empty_server, fixture_path(latest_format, &empty_server.env)).await;
    }
    for format in 1..=latest_format {
        println!(
            "Format {format}. If it is unreleased and was changed on purpose: UPDATE_STORED=1 tests/run stored_format"
        );
        let (env, copy) =
            (write_known_secrets(TestEnvironment::new().await), write_known_secrets(TestEnvironment::new().await));
        let read = |extension| fs::read_to_string(fixture_path(format, &env).with_extension(extension)).unwrap();
        let fixture: Fixture = serde_json::from_str(&read("json")).unwrap();
        env.run_sql(&read("sql"));
        env.run_cli(&["backup", copy.files.path("backup").to_str().unwrap()]);
        copy.run_cli(&["restore", "backup"]);
        for env in [env, copy] {
            let server = InProcessServer::start_at(&env, FIXTURE_TIME + HOUR, &[]).await;
            server.run_due_jobs().await;
            fixture.assert_intact(&server).await;
            fixture.assert_can_sign(&server).await;
        }
    }
}
