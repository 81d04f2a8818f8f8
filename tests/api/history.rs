//! Certificate history, and lookup by serial.

use crate::support::*;

#[tokio::test]
async fn history_lists_generations_and_reasons_after_delete() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        server.get(format!("{path}/history")).await.assert_error(404, "not_found");
        let changed_spec = merge(&spec, json!({"lifetime": "3d"}));
        let mut responses = vec![server.put_spec(path, &spec).await, server.put_spec(path, &changed_spec).await];
        server.put(path, json!({"spec": changed_spec, "labels": {"a": "b"}})).await.assert_action("updated");
        server.advance_clock(2 * DAY);
        responses.push(
            server
                .put(path, json!({"spec": changed_spec, "labels": {"a": "b"}}))
                .await
                .assert_reissued(&["renewal_due"]),
        );
        server.delete(path).await.assert_status(204);

        let history = server.list_items(format!("{path}/history?limit=2")).await;
        assert_eq!(history.array().len(), 3);
        for (item, response) in history.array().iter().rev().zip(&responses) {
            for key in ["generation", "serial", "fingerprint", "issuer_key", "not_before", "not_after", "normalized"] {
                assert_eq!(item[key], response["status"][key], "{key}");
            }
            assert_eq!(
                (&item["reasons"], &item["diff"], item["actor"].str()),
                (&response["reasons"], &response["diff"], "admin")
            );
            let issued = format!("{}/issued/{}", path.split("/certificates").next().unwrap(), item["serial"].str());
            let found = server.get(issued).await.assert_status(200);
            assert_eq!(found.json, merge(item, json!({"certificate": response["status"]["certificate"]})));
        }
    }
}

#[tokio::test]
async fn serial_lookup_accepts_openssl_formats() {
    let server = Server::start().await;
    let serial = server.put_spec(WEB, json!({"sans": ["web.internal"]})).await["status"]["serial"].str().to_owned();
    let files = download_files(&server, WEB).await;
    let upper = files.run_shell("openssl x509 -in cert.pem -noout -serial | cut -d= -f2");
    let colons = files.run_shell("openssl x509 -in cert.pem -noout -text | grep -A1 'Serial Number' | tail -n 1");
    for formatted_serial in [upper.trim(), colons.trim(), &format!("00:{}", colons.trim()), &format!("000{serial}")] {
        assert_eq!(server.get(format!("/v1/x509/issued/{formatted_serial}")).await.assert_status(200)["name"], "web");
    }
    for kind in ["x509", "ssh"] {
        server.get(format!("/v1/{kind}/issued/1234")).await.assert_error(404, "not_found");
        server.post(format!("/v1/{kind}/issued/1234/revoke"), json!({})).await.assert_error(404, "not_found");
        for malformed in ["xyz", "-1"] {
            server.get(format!("/v1/{kind}/issued/{malformed}")).await.assert_field_error(422, "serial");
        }
    }
    let too_long = "9".repeat(200);
    server.get(format!("/v1/x509/issued/{too_long}")).await.assert_error(404, "not_found");
    server.get(format!("/v1/ssh/issued/{too_long}")).await.assert_field_error(422, "serial");
}
