//! Server startup, its secret files, and the commands that manage them.

use crate::support::*;

#[tokio::test]
async fn banner_curl_command_issues_certificate_idempotently() {
    let server = Server::start().await;
    let banner = server.wait_for_banner().await;
    assert_not_contains(&banner, &server.env.admin_token());
    assert_contains(&banner, server.env.files.path("data").to_str().unwrap());
    let curl = banner.trim_end().lines().last().unwrap().trim();
    assert!(curl.starts_with("curl ") && curl.contains(&server.url), "{banner}");
    let run_curl = || serde_json::from_str::<Value>(&ScratchDir::new().run_shell(curl)).unwrap();
    let (first, second) = (run_curl(), run_curl());
    assert_eq!((&first["changed"], &second["changed"]), (&json!(true), &json!(false)));
    assert_contains(&dump_x509_text(&first), "Subject Alternative Name");
    assert_eq!(first["status"], second["status"]);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn data_directory_defaults_to_user_data_directory() {
    let home = ScratchDir::new();
    let serve = || {
        let mut command = steadycert_command();
        command.arg("serve").env("STEADYCERT_LISTEN", "127.0.0.1:0");
        command.env("HOME", home.path("")).env_remove("XDG_DATA_HOME");
        command
    };
    Process::spawn(serve()).wait_for_url().await.unwrap();
    assert_eq!(home.file_mode(".local/share/steadycert"), 0o700);

    let mut with_data_dir = serve();
    with_data_dir.env("STEADYCERT_DATA_DIR", home.path("it's 100% here?/deep"));
    Process::spawn(with_data_dir).wait_for_url().await.unwrap();
    assert_eq!(home.file_mode("it's 100% here?/deep/admin.token"), 0o600);
}

#[tokio::test]
async fn secret_files_are_readable_only_by_owner() {
    let server = Server::start().await;
    let modes = ["data", "data/master.key", "data/admin.token"].map(|file| server.env.files.file_mode(file));
    assert_eq!(modes, [0o700, 0o600, 0o600]);
}

#[tokio::test]
async fn missing_or_wrong_master_key_fails_startup_and_changes_nothing() {
    let mut server = Server::start().await;
    let first = server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    server.terminate().await;
    let env = server.env.clone();
    env.files.run_shell("mv data/master.key right.key");
    let state = || (env.dump_database(), env.admin_token(), env.files.run_shell("cat data/master.key || echo missing"));
    let key_setups: [&dyn Fn(); 3] =
        [&|| {}, &|| assert!(env.generate_master_key("data/master.key").status.success()), &|| {
            env.files.write("data/master.key", "not a key\n")
        }];
    for install_key in key_setups {
        install_key();
        let before = state();
        assert_contains(&Server::assert_start_fails(&env, &[]).await, "master.key");
        assert!(state() == before);
    }
    let server = Server::start_on(&env, &["--master-key-file=right.key"]).await;
    server
        .put_spec(WEB, json!({"sans": ["web.internal"]}))
        .await
        .assert_action("unchanged")
        .assert_same_certificate(&first);
    server.get(format!("{WEB}/key.pem")).await.assert_status(200);
}

#[tokio::test]
#[ignore = "needs Postgres; tests/run includes it"]
async fn postgres_requires_existing_master_key() {
    let env = TestEnvironment::new().await;
    env.files.run_shell("rm data/master.key");
    assert_contains(&Server::assert_start_fails(&env, &[]).await, "master-key new");
    assert!(!env.files.path("data/master.key").exists());
}

#[tokio::test]
async fn unreachable_database_fails_startup_without_printing_password() {
    let env = TestEnvironment::new().await;
    let directory = env.files.path("").display().to_string();
    assert!(env.generate_master_key("own.key").status.success());
    let mut serve = steadycert_command();
    serve
        .args(["serve", "--listen=127.0.0.1:0", "--data-dir=data", "--master-key-file=own.key"])
        .current_dir(&directory);
    let url = format!("postgres://user:open-sesame@localhost/none?host={directory}");
    let result = serve.env("STEADYCERT_DATABASE_URL", url).output().unwrap();
    assert!(!result.status.success());
    let output = String::from_utf8([result.stdout, result.stderr].concat()).unwrap();
    assert_contains(&output, "database");
    assert_not_contains(&output, "open-sesame");
}

#[tokio::test]
async fn master_key_new_never_replaces_a_key() {
    let env = TestEnvironment::new().await;
    let generate_key = |file| env.generate_master_key(file);
    let output = generate_key("one.key");
    assert!(output.status.success() && generate_key("two.key").status.success());
    let key = env.files.read("one.key");
    assert_ne!(key, env.files.read("two.key"));
    assert_not_contains(&format!("{output:?}"), key.trim());
    assert_eq!(env.files.file_mode("one.key"), 0o600);
    assert!(!generate_key("one.key").status.success());
    assert_eq!(env.files.read("one.key"), key);
}

#[tokio::test]
async fn admin_token_file_initializes_only_new_database() {
    let env = TestEnvironment::new().await;
    env.files.run_shell("mkdir -p data; echo short > data/admin.token");
    assert_contains(&Server::assert_start_fails(&env, &[]).await, "16");
    env.files.write("data/admin.token", "a-token-of-my-own-choosing\r\n");
    let mut server = Server::start_on(&env, &[]).await;
    server.with_token("a-token-of-my-own-choosing").get(X509).await.assert_status(200);

    env.files.write("data/admin.token", "a-token-written-afterwards\n");
    server.restart().await;
    server.with_token("a-token-written-afterwards").get(X509).await.assert_error(401, "unauthenticated");
    server.with_token("a-token-of-my-own-choosing").get(X509).await.assert_status(200);
}

#[tokio::test]
async fn admin_token_reset_restores_access_on_running_servers() {
    let server = Server::start().await;
    let replica = server.start_replica().await;
    for server in [&server, &replica] {
        server.get(X509).await.assert_status(200);
    }
    server.env.files.run_shell("rm data/admin.token");
    let output = server.env.command(&["admin-token", "reset"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let token = server.env.admin_token();
    assert_not_contains(&format!("{output:?}"), &token);
    assert_eq!(server.env.files.file_mode("data/admin.token"), 0o600);
    for server in [&server, &replica] {
        server.get(X509).await.assert_error(401, "unauthenticated");
        server.with_token(&token).get(X509).await.assert_status(200);
    }
}

#[tokio::test]
async fn new_database_has_four_issuers_with_public_ca_files() {
    let server = Server::start().await;
    assert_eq!(server.list_items(X509_ISSUERS).await.pluck("name"), ["default", "root"]);
    assert_eq!(server.list_items(SSH_ISSUERS).await.pluck("name"), ["host", "user"]);
    let (anonymous, root) = (server.anonymous(), server.get(format!("{X509_ISSUERS}/root")).await);
    for issuer in ["root", "default"] {
        assert_contains(
            &dump_x509_text(&server.get(format!("{X509_ISSUERS}/{issuer}")).await.json),
            "NIST CURVE: P-256",
        );
        assert_eq!(anonymous.download(format!("{X509_ISSUERS}/{issuer}/ca.pem")).await, root["status"]["certificate"]);
    }
    let user = anonymous.download(format!("{SSH_ISSUERS}/user/ca.pub")).await;
    let host = anonymous.download(format!("{SSH_ISSUERS}/host/ca.pub")).await;
    assert!(user.starts_with("ssh-ed25519 ") && host.starts_with("ssh-ed25519 "));
    assert_ne!(user.split(' ').nth(1), host.split(' ').nth(1));
}

#[tokio::test]
async fn no_default_issuers_flag_persists_across_restart() {
    let mut first = Server::start_with(&["--no-default-issuers"]).await;
    first.terminate().await;
    let server = Server::start_on(&first.env, &[]).await;
    assert_eq!((server.list_items(X509_ISSUERS).await, server.list_items(SSH_ISSUERS).await), (json!([]), json!([])));
    for (path, spec) in minimal_specs() {
        server.put_spec(path, spec).await.assert_field_error(422, "spec.issuer");
    }
}

#[tokio::test]
async fn port_in_use_error_names_address() {
    let server = Server::start().await;
    let address = server.url.trim_start_matches("http://");
    assert_contains(&Server::assert_start_fails(&server.env, &[&format!("--listen={address}")]).await, address);
}

#[tokio::test]
async fn logs_are_json_lines_for_any_request_input() {
    let mut server = Server::start_with(&["--log-level=debug"]).await;
    server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    server.get(format!("{X509}/one%0Atwo%22")).await.assert_problem(422);
    assert!(server.terminate().await.success());
    let logs = server.read_logs();
    assert_contains(&logs, WEB);
    for line in logs.lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok_and(|entry| entry["level"].is_string()), "{line}");
    }
}
