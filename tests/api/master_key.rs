//! `steadycert master-key add` and `rotate`.

use std::{cell::Cell, os::unix::fs::MetadataExt, sync::Arc};

use futures_util::future::{join, join_all};

use crate::support::*;

const KEY_FILE: &str = "data/master.key";

fn rotate_master_key(env: &TestEnvironment) -> String {
    if env.postgres_url().is_some() {
        env.run_cli(&["master-key", "add", KEY_FILE]);
    }
    env.run_cli(&["master-key", "rotate"])
}

/// Starts a server with only the newest master key, so that every key it can decrypt must have been re-encrypted.
async fn start_with_newest_key(env: &Arc<TestEnvironment>) -> Server {
    env.files.run_shell("tail -n 1 data/master.key >newest.key");
    Server::start_on(env, &["--master-key-file=newest.key"]).await
}

async fn download_keys(server: &Client, names: &[String]) -> Vec<String> {
    let mut keys = Vec::new();
    for chunk in names.chunks(32) {
        keys.extend(join_all(chunk.iter().map(|name| server.download(format!("{X509}/{name}/key.pem")))).await);
    }
    keys
}

async fn create_certificates(server: &Client, count: usize) -> Vec<String> {
    let names: Vec<_> = (0..count).map(|n| format!("n{n:04}")).collect();
    let entries = Value::from_iter(names.iter().map(|name| (name, json!({"spec": {"sans": ["a.internal"]}}))));
    assert_eq!(server.post("/v1/apply", json!({"x509_certificates": entries})).await.assert_status(200)["failed"], 0);
    names
}

#[tokio::test]
async fn running_server_picks_up_rotation_and_only_old_backups_need_old_key() {
    let server = Server::start().await;
    let (fixture, env) = (Fixture::build(&server).await, &server.env);
    env.run_cli(&["backup", "old.backup"]);
    let old_key = env.files.read(KEY_FILE);
    let output = rotate_master_key(env) + &rotate_master_key(env);
    let keys = env.files.read(KEY_FILE);
    assert!(keys.starts_with(&old_key) && keys.lines().count() == 3);
    keys.lines().for_each(|key| assert_not_contains(&output, key));
    fixture.assert_intact(&server).await;

    env.files.write("old.key", old_key);
    assert_contains(&Server::assert_start_fails(env, &["--master-key-file=old.key"]).await, "not the master key");
    let new_key_server = start_with_newest_key(env).await;
    fixture.assert_intact(&new_key_server).await;
    fixture.assert_can_sign(&new_key_server).await;

    let restore = ["restore", "old.backup", "--data-dir=copy", "--master-key-file"];
    let run_restore =
        |key| steadycert_command().args(restore).arg(key).current_dir(env.files.path("")).output().unwrap();
    assert!(!run_restore("newest.key").status.success() && run_restore(KEY_FILE).status.success());
}

#[tokio::test]
async fn writes_concurrent_with_rotation_succeed_and_use_new_key() {
    let server = Server::start().await;
    let names = create_certificates(&server, 16).await;
    let (keys, done) = (download_keys(&server, &names).await, Cell::new(false));
    let write = async |name: &String| {
        for n in (0..).take_while(|_| !done.get()) {
            let relabelled = json!({"spec": {"sans": ["a.internal"]}, "labels": {"round": format!("{n}")}});
            server.put(format!("{X509}/{name}"), relabelled).await.assert_action("updated");
            let forced = format!("{X509}/fresh-{name}?reissue=always");
            assert_eq!(server.put_spec(forced, json!({"sans": ["a.internal"]})).await["changed"], true);
        }
    };
    let rotations = async {
        let env = server.env.clone();
        tokio::task::spawn_blocking(move || [rotate_master_key(&env), rotate_master_key(&env)]).await.unwrap();
        done.set(true);
    };
    join(join_all(names.iter().map(write)), rotations).await;
    let new_key_server = start_with_newest_key(&server.env).await;
    assert_eq!(download_keys(&new_key_server, &names).await, keys);
    download_keys(&new_key_server, &names.iter().map(|name| format!("fresh-{name}")).collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn interrupted_rotation_loses_no_key_and_can_be_resumed() {
    let server = Server::start().await;
    let (env, names) = (&server.env, create_certificates(&server, 300).await);
    let sample_names = [0, 255, 256, 299].map(|n| names[n].clone());
    let keys = download_keys(&server, &sample_names).await;
    let cleanup_sql = env.inject_write_failure("UPDATE", "certificates", "NEW.name = 'n0299'");
    env.run_cli(&["master-key", "add", KEY_FILE]);
    assert_contains(&env.assert_cli_fails(&["master-key", "rotate"]), "run it again");
    assert_eq!(download_keys(&server, &sample_names).await, keys);

    // A backup taken in the middle of a rotation requires both master keys.
    env.run_cli(&["backup", "backup"]);
    env.files.run_shell("tail -n 1 data/master.key >newest.key");
    let restore = ["restore", "backup", "--data-dir=copy", "--master-key-file=newest.key"];
    let rejection = steadycert_command().args(restore).current_dir(env.files.path("")).output().unwrap();
    assert_contains(&String::from_utf8_lossy(&rejection.stderr), "lacks a master key");

    env.run_sql(&cleanup_sql);
    let rotation_error = env.assert_cli_fails(&["master-key", "rotate", "--master-key-file=newest.key"]);
    assert_contains(&rotation_error, "44 certificates cannot be decrypted");
    assert_contains(&env.run_cli(&["master-key", "rotate"]), "this run: 44");
    assert_eq!(download_keys(&*start_with_newest_key(env).await, &sample_names).await, keys);
}

#[tokio::test]
async fn replica_without_new_key_is_unavailable_until_key_file_is_updated() {
    let server = Server::start().await;
    let (env, spec) = (&server.env, json!({"sans": ["web.internal"]}));
    env.files.run_shell("cp data/master.key own.key");
    let replica = Server::start_on(env, &["--master-key-file=own.key"]).await;
    env.run_cli(&["master-key", "add", KEY_FILE]);
    let first = replica.put_spec(WEB, &spec).await.assert_action("created");
    env.run_cli(&["master-key", "rotate"]);
    assert_eq!(env.files.read(KEY_FILE).lines().count(), 2);
    replica.put_spec(format!("{WEB}?reissue=always"), &spec).await.assert_error(503, "unavailable");
    replica.get("/readyz").await.assert_status(503);
    env.files.run_shell("cp data/master.key own.key");
    replica.put_spec(WEB, &spec).await.assert_action("unchanged").assert_same_certificate(&first);
    replica.get(format!("{WEB}/key.pem")).await.assert_status(200);
}

#[tokio::test]
#[ignore = "needs Postgres; tests/run includes it"]
async fn rotate_on_postgres_does_not_generate_key() {
    let env = Server::start().await.env;
    let before = (env.files.read(KEY_FILE), env.dump_database());
    assert_contains(&env.assert_cli_fails(&["master-key", "rotate"]), "master-key add");
    assert!((env.files.read(KEY_FILE), env.dump_database()) == before);
}

#[tokio::test]
async fn add_preserves_existing_keys_mode_owner_and_symlinks() {
    let env = TestEnvironment::with_sqlite();
    env.run_cli(&["master-key", "new", "real.key"]);
    env.files.run_shell("chmod 440 real.key; ln -s real.key link.key; test $EUID != 0 || chown 1:1 real.key");
    let read_attributes =
        || env.files.path("real.key").metadata().map(|file| (file.uid(), file.gid(), file.mode())).unwrap();
    let (before, first) = (read_attributes(), env.files.read("real.key"));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| env.run_cli(&["master-key", "add", "link.key"]));
        }
    });
    let keys = env.files.read("real.key");
    assert!(keys.starts_with(&first) && keys.lines().count() == 9 && read_attributes() == before);

    env.files.write("notes", "not a key\n");
    assert_contains(&env.assert_cli_fails(&["master-key", "add", "notes"]), "not a master key");
    assert_contains(&env.assert_cli_fails(&["master-key", "add", "missing.key"]), "missing.key");
}
