//! `on_change` under failures, crashes and concurrent runs.

use super::host::*;
use crate::support::*;

fn document_with_command(script: &str) -> String {
    WEB_DOCUMENT.replace("echo >> reloads", script)
}

#[tokio::test]
async fn on_change_runs_after_files_are_written_and_prints_to_stderr() {
    let server = Server::start().await;
    let host = Host::new(&server, &document_with_command("cat tls/web.crt > seen; env > environment; echo noise"));
    let run = host.apply(&["--json"]).assert_exit_code(0);
    assert_eq!((run.stderr.as_str(), run.json()["on_change"].array().len()), ("noise\n", 1));
    assert_eq!(host.read("seen"), host.read("tls/web.crt"));
    assert_not_contains(&host.read("environment"), server.token.as_ref().unwrap());
}

#[tokio::test]
async fn on_change_stays_pending_until_it_succeeds() {
    let server = Server::start().await;
    let host = Host::new(&server, &document_with_command("exit 3"));
    let report = host.apply(&["--json"]).assert_fails_with("exit status: 3").json();
    assert_eq!((&report["changed"], &report["failed"]), (&json!(true), &json!(1)));

    host.write_document(&WEB_DOCUMENT.replace("[sh,", "[no-such-program,"));
    host.apply(&[]).assert_fails_with("cannot start `no-such-program`");
    host.write_document(&document_with_command("sleep 600"));
    host.apply(&["--on-change-timeout", "1s"]).assert_fails_with("timed out after 1 s");
    host.write_document(&document_with_command("kill -9 $PPID"));
    assert_eq!(host.apply(&[]).code, None);

    host.write_document(WEB_DOCUMENT);
    assert_contains(
        &host.apply(&["--dry-run", "--detailed-exitcode"]).assert_exit_code(2).stdout,
        "pending from an earlier run",
    );
    assert_eq!(host.reload_count(), 0);
    host.apply(&["--detailed-exitcode"]).assert_exit_code(2);
    host.apply(&["--detailed-exitcode"]).assert_exit_code(0);
    assert_eq!(host.reload_count(), 1);
    host.assert_no_temp_files();
}

#[tokio::test]
async fn on_change_runs_after_server_side_renewal() {
    let server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    host.apply(&[]).assert_exit_code(0);
    let stored = server.get(format!("{X509}/web")).await.assert_status(200);
    let renewed = server.put(format!("{X509}/web?reissue=always"), &stored.json).await.assert_reissued(&["forced"]);

    assert_eq!(host.apply_json(&[])["x509_certificates"]["web"]["action"], "unchanged");
    assert_contains(&host.read("tls/web.crt"), renewed["status"]["certificate"].str());
    assert_eq!(host.reload_count(), 2);
}

#[tokio::test]
async fn next_run_recovers_from_crash_before_any_filesystem_write() {
    let server = Server::start().await;
    for syscall in ["mkdirat", "fchmod", "fsync", "linkat", "?renameat,?renameat2", "unlinkat"] {
        let mut crash_count = 0;
        loop {
            server.delete(format!("{X509}/web")).await;
            let host = Host::new(&server, WEB_DOCUMENT);
            let inject = format!("inject={syscall}:signal=KILL:when={}", crash_count + 1);
            let mut strace = host.program_command("strace");
            strace.args(["-e", &format!("trace={syscall}"), "-e", &inject, env!("CARGO_BIN_EXE_steadycert")]);
            let run = CliOutput::capture(strace.args(["apply", "-f", "certs.yaml"]));
            if run.code.is_some() {
                run.assert_exit_code(0);
                break;
            }
            crash_count += 1;
            assert_eq!(host.run_shell("find . -type f -perm /077 -exec grep -l PRIVATE {} + || true"), "");
            let key = host.exists("tls/web.key").then(|| host.read("tls/web.key"));

            let report = host.apply_json(&[]);
            assert_eq!(report["on_change"].array().len(), 1, "{inject}");
            assert_ne!(report["x509_certificates"]["web"]["action"], "reissued", "{inject}");
            assert!(key.is_none_or(|key| key == host.read("tls/web.key")), "{inject}");
            assert_eq!(["tls", "tls/web.key"].map(|name| host.file_mode(name)), [0o755, 0o600], "{inject}");
            host.assert_key_matches("tls/web.key", "tls/web.crt");
            host.assert_no_temp_files();
        }
        assert!(crash_count > 0, "{syscall} is never called");
    }
}

#[tokio::test]
async fn concurrent_runs_generate_one_key_and_reload_once() {
    let server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    let runs: Vec<_> = (0..6).map(|_| host.spawn(&[])).collect();
    for run in runs {
        run.wait_for_exit().await.assert_exit_code(0);
    }
    assert_eq!(server.get(format!("{X509}/web")).await["status"]["generation"], 1);
    assert_eq!(host.reload_count(), 1);
    host.assert_key_matches("tls/web.key", "tls/web.crt");
    host.assert_no_temp_files();
}
