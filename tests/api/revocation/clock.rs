//! CRLs, OCSP responses and KRLs after the clock was briefly ahead.

use super::*;

#[tokio::test]
async fn future_dated_crl_and_ocsp_response_are_signed_again() {
    let server = InProcessServer::start().await;
    let files = issue_leaf(&server, "web").await;
    let query = "openssl ocsp -issuer chain.pem -cert cert.pem -CAfile ca.pem -no_nonce";
    files.run_shell(&format!("{query} -reqout request"));
    let download_status = async |server: &Client| {
        files.write("crl.pem", server.download(format!("{DEFAULT}/crl.pem")).await);
        let request = server.request("POST", format!("{DEFAULT}/ocsp")).body(files.read_bytes("request"));
        files.write("response", request.await.assert_status(200).bytes);
    };
    for is_restarted in [false, true] {
        server.jump_clock(2 * DAY);
        revoke_certificate(&server, WEB, "superseded").await;
        download_status(&server).await;
        server.jump_clock(-2 * DAY);
        if is_restarted {
            download_status(&InProcessServer::start_at(&server.env, server.now(), &[]).await.client).await;
        } else {
            download_status(&server).await;
        }
        let errors = files.assert_shell_fails(&ScratchDir::verify_command("-crl_check -CRLfile crl.pem"));
        assert_contains(&errors, "certificate revoked");
        assert_not_contains(&errors, "not yet valid");
        let status = files.run_shell(&format!("{query} -respin response 2>&1"));
        assert_contains(&status, "cert.pem: revoked");
        assert_not_contains(&status, "WARNING");
        for text in [status, files.run_shell("openssl crl -in crl.pem -noout -text")] {
            files.write("text", text);
            let revoked_at = files.run_shell(r#"date +%s -d "$(sed -n 's/.*Revocation [DT][a-z]*: //p' text)""#);
            assert!(revoked_at.trim().parse::<i64>().unwrap() <= server.now());
        }
    }
}

#[tokio::test]
async fn clock_jump_does_not_remove_entries() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        let status = &server.put_spec(path, spec).await.assert_action("created")["status"];
        revoke_certificate(&server, path, "superseded").await;
        for seconds in [YEAR, -YEAR] {
            server.jump_clock(seconds);
            assert!(is_listed(&server, status).await, "{path}, after a jump of {seconds} seconds");
        }
    }
}
