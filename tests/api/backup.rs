//! `steadycert backup` and `steadycert restore`.

use std::{cell::Cell, collections::BTreeSet, fs::File, sync::Arc};

use futures_util::future::{join, join_all};

use crate::support::*;

/// Copies the master key, the admin token and the file `backup` from `source` to `target`.
fn copy_backup_and_secrets(source: &TestEnvironment, target: Arc<TestEnvironment>) -> Arc<TestEnvironment> {
    let source = source.files.path("");
    target.files.run_shell(&format!(
        "mkdir -p data; cd '{}'; cp data/master.key data/admin.token ~-/data; cp backup ~-",
        source.display()
    ));
    target
}

fn restore_into(source: &TestEnvironment, target: Arc<TestEnvironment>) -> Arc<TestEnvironment> {
    let target = copy_backup_and_secrets(source, target);
    target.run_cli(&["restore", "backup"]);
    target
}

/// Returns every `table.column`, as listed by `sqlite3` or `psql`.
fn list_columns(env: &TestEnvironment) -> BTreeSet<String> {
    let listed = env.run_sql(match env.postgres_url() {
        None => {
            "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        }
        Some(_) => {
            "SELECT table_name || '.' || column_name FROM information_schema.columns WHERE table_schema = 'public'"
        }
    });
    listed.lines().filter(|column| !column.starts_with("_sqlx_")).map(Into::into).collect()
}

#[tokio::test]
async fn restore_to_sqlite_and_back_preserves_all_resources() {
    let server = Server::start().await;
    let fixture = Fixture::build(&server).await;
    assert_contains(&server.env.run_cli(&["backup", "backup"]), "master key is not in it");
    assert_eq!(server.env.files.file_mode("backup"), 0o600);
    let content = server.env.files.run_shell("gzip -dc <backup");
    assert_not_contains(&content, server.env.files.read("data/master.key").trim());
    assert_not_contains(&content, "PRIVATE KEY");

    let sqlite_env = restore_into(&server.env, TestEnvironment::with_sqlite());
    assert_eq!(sqlite_env.files.file_mode("data/steadycert.db"), 0o600);
    fixture.assert_intact(&*Server::start_on(&sqlite_env, &[]).await).await;

    let stdout_backup = sqlite_env.command(&["backup", "-"]).output().unwrap();
    sqlite_env.files.write("backup", stdout_backup.stdout);
    let final_env = copy_backup_and_secrets(&sqlite_env, TestEnvironment::new().await);
    let stdin_restore =
        final_env.command(&["restore", "-"]).stdin(File::open(final_env.files.path("backup")).unwrap()).output();
    assert!(stdin_restore.as_ref().unwrap().status.success(), "{stdin_restore:?}");
    let server = Server::start_on(&final_env, &[]).await;
    fixture.assert_intact(&server).await;
    fixture.assert_can_sign(&server).await;
}

#[tokio::test]
async fn backup_contains_every_column_of_every_table() {
    let env = Server::start().await.env;
    env.run_cli(&["backup", "backup"]);
    let mut backed_up_columns = BTreeSet::new();
    for line in env.files.run_shell("gzip -dc <backup | grep '^{\"table\"'").lines() {
        let table: Value = serde_json::from_str(line).unwrap();
        backed_up_columns
            .extend(table["columns"].strings().iter().map(|column| format!("{}.{column}", table["table"].str())));
    }
    assert_eq!(backed_up_columns, list_columns(&env), "add the new table to src/store/backup/schema.rs");
    assert_eq!(
        backed_up_columns,
        list_columns(&Server::start_on(&TestEnvironment::with_sqlite(), &[]).await.env),
        "the SQLite and Postgres schemas must have the same columns"
    );
}

#[tokio::test]
async fn backup_under_load_is_consistent_snapshot() {
    let server = Server::start().await;
    let (response_count, done) = (Cell::new(0), Cell::new(false));
    let write = async |writer: usize| {
        for n in (0..).take_while(|_| !done.get()) {
            server
                .put_spec(format!("{X509}/{writer}-{n}"), json!({"sans": ["web.internal"]}))
                .await
                .assert_action("created");
            response_count.set(response_count.get() + 1);
        }
    };
    let run_backup = async {
        let before =
            wait_until("100 responses", async || Some(response_count.get()).filter(|count| *count >= 100)).await;
        let env = server.env.clone();
        tokio::task::spawn_blocking(move || env.run_cli(&["backup", "backup"])).await.unwrap();
        done.set(true);
        before
    };
    let (_, before) = join(join_all((0..8).map(write)), run_backup).await;

    let copy = restore_into(&server.env, TestEnvironment::new().await);
    let server = Server::start_on(&copy, &[]).await;
    let count = server.list_items(X509).await.array().len();
    assert!(count >= before);
    let events = server.list_items("/v1/events").await;
    assert_eq!(events.pluck("kind").iter().filter(|kind| **kind == "x509_certificate").count(), count);
    assert_eq!(server.list_items(format!("{X509}?san=web.internal")).await.array().len(), count);
    assert_eq!(copy.run_sql("SELECT count(*) FROM issued WHERE name IS NOT NULL").trim(), count.to_string());
}

#[tokio::test]
async fn crl_numbers_krl_versions_and_event_cursors_increase_after_restore() {
    let server = Server::start().await;
    let files = ScratchDir::new();
    let revoke_and_get_krl_version = async |server: &Client, name: &str| {
        for (path, spec) in minimal_specs() {
            server.put_spec(format!("{path}-{name}"), spec).await.assert_action("created");
            server.post(format!("{path}-{name}/revoke"), json!({})).await.assert_status(200);
        }
        let krl = server.get(format!("{SSH_ISSUERS}/user/krl")).await.assert_status(200).bytes;
        // PROTOCOL.krl: `krl_version` follows the magic number and the format version.
        u64::from_be_bytes(krl[12..20].try_into().unwrap())
    };
    let get_crl_number = async |server: &Client, issuer: &str| {
        files.write("crl", server.get(format!("{X509_ISSUERS}/{issuer}/crl")).await.assert_status(200).bytes);
        let output = files.run_shell("openssl crl -inform DER -in crl -noout -crlnumber");
        u64::from_str_radix(output.trim().trim_start_matches("crlNumber=").trim_start_matches("0x"), 16).unwrap()
    };
    get_crl_number(&server, "default").await;
    server.env.run_cli(&["backup", "backup"]);
    revoke_and_get_krl_version(&server, "lost").await;
    let krl_version = revoke_and_get_krl_version(&server, "lost-too").await;
    let numbers = [get_crl_number(&server, "default").await, get_crl_number(&server, "root").await];
    let cursor = server.get("/v1/events").await["cursor"].to_string().replace('"', "");

    let server = Server::start_on(&restore_into(&server.env, TestEnvironment::new().await), &[]).await;
    assert!(
        get_crl_number(&server, "default").await > numbers[0] && get_crl_number(&server, "root").await > numbers[1]
    );
    assert!(revoke_and_get_krl_version(&server, "new").await > krl_version);
    assert_eq!(server.get(format!("/v1/events?after={cursor}")).await["items"].array().len(), 4);
}

#[tokio::test]
async fn restore_rejects_non_empty_database() {
    let mut server = Server::start().await;
    server.env.run_cli(&["backup", "backup"]);
    server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    server.terminate().await;
    let before = server.env.physical_state();
    assert_contains(&server.env.assert_cli_fails(&["restore", "backup"]), "not empty");
    assert!(server.env.physical_state() == before);
}

#[tokio::test]
async fn failed_restore_leaves_database_empty() {
    let server = Server::start().await;
    let fixture = Fixture::build(&server).await;
    server.env.run_cli(&["backup", "backup"]);
    let env = copy_backup_and_secrets(&server.env, TestEnvironment::new().await);
    let valid_backup = env.files.read_bytes("backup");
    let assert_restore_fails = |cause: &str| assert_contains(&env.assert_cli_fails(&["restore", "other"]), cause);

    for length in [valid_backup.len() / 2, valid_backup.len() - 9, valid_backup.len() - 1] {
        env.files.write("other", &valid_backup[..length]);
        assert_restore_fails("truncated or corrupt");
    }
    for offset in [valid_backup.len() / 3, valid_backup.len() / 2, valid_backup.len() - 20, valid_backup.len() - 6] {
        let mut corrupt_backup = valid_backup.clone();
        corrupt_backup[offset] ^= 0x10;
        env.files.write("other", corrupt_backup);
        // Occasionally the corrupted stream decompresses to the same bytes.
        if !env.files.try_shell("gzip --test <other").succeeded {
            assert_restore_fails("corrupt");
        }
    }
    for (edit, cause) in [
        ("$d", "last line is missing"),
        ("6d", "rows"),
        ("$p", "data after its last line"),
        ("/^{\"table\":\"tags\"/s/\"tag\"/\"x\"/", "tags"),
        ("1s/backup\":[0-9]*/backup\":999/", "newer release"),
        ("1d", "not a steadycert backup"),
    ] {
        env.files.run_shell(&format!("gzip -dc <backup | sed '{edit}' | gzip >other"));
        assert_restore_fails(cause);
    }
    for content in ["", "some text"] {
        env.files.write("other", content);
        assert_restore_fails("not a steadycert backup");
    }
    env.files.run_shell("cp backup other; mv data/master.key right.key");
    assert_restore_fails("master.key is missing");
    env.run_cli(&["master-key", "new", "data/master.key"]);
    assert_restore_fails("lacks a master key");

    env.files.run_shell("mv right.key data/master.key");
    env.run_cli(&["restore", "backup"]);
    fixture.assert_intact(&*Server::start_on(&env, &[]).await).await;
}

#[tokio::test]
async fn backup_replaces_only_existing_backup_and_does_so_atomically() {
    let empty = TestEnvironment::new().await;
    assert_contains(&empty.assert_cli_fails(&["backup", "backup"]), "no steadycert database");
    assert_eq!(empty.files.run_shell("ls -A | grep -v data || true"), "");

    let server = Server::start().await;
    let env = &server.env;
    env.run_cli(&["backup", "kept/backup"]);
    let first = env.files.read_bytes("kept/backup");
    assert_contains(&env.assert_cli_fails(&["backup", "data/master.key"]), "not a backup");

    let (binary, flags) = (env!("CARGO_BIN_EXE_steadycert"), env.flags().join("' '"));
    let size_limited_backup = format!("trap '' XFSZ; ulimit -f 1; '{binary}' backup kept/backup '{flags}'");
    assert_contains(&env.files.assert_shell_fails(&size_limited_backup), "too large");
    assert_eq!(
        (env.files.run_shell("ls -A kept"), env.files.read_bytes("kept/backup")),
        ("backup\n".into(), first.clone())
    );

    server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    env.files.run_shell("rm data/master.key");
    env.run_cli(&["backup", "kept/backup"]);
    assert_ne!(env.files.read_bytes("kept/backup"), first);
}
