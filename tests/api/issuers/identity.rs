//! The subjects that the server chooses, omitted identity fields, and the replacement of built-in issuers.

use super::*;

const USER: &str = "/v1/ssh/issuers/user";

const JAVA_VERIFIER: &str = r#"
import java.io.FileInputStream;
import java.security.cert.*;
import java.util.Set;

class Verify {
    public static void main(String[] arguments) throws Exception {
        var factory = CertificateFactory.getInstance("X.509");
        var root = (X509Certificate) factory.generateCertificate(new FileInputStream("ca.pem"));
        var chain = factory.generateCertificates(new FileInputStream("fullchain.pem")).stream().toList();
        var parameters = new PKIXParameters(Set.of(new TrustAnchor(root, null)));
        parameters.setRevocationEnabled(false);
        CertPathValidator.getInstance("PKIX").validate(factory.generateCertPath(chain), parameters);
    }
}"#;

#[tokio::test]
async fn generated_subject_is_unique_for_each_installation_and_key() {
    let mut subjects = std::collections::BTreeSet::new();
    let longest_name = format!("{X509_ISSUERS}/{}", "a".repeat(253));
    for server in [Server::start().await, Server::start().await] {
        server.put_spec(&longest_name, json!({})).await.assert_action("created");
        for path in [ROOT, DEFAULT, &longest_name] {
            assert!(subjects.insert(get_subject(&server, path).await));
            let rotated = get_merged_spec(&server, path, json!({"key_version": 2, "activate_after": "0s"})).await;
            let dry_run = server.put_spec(format!("{path}?dry_run=true"), &rotated).await;
            assert_eq!(server.put_spec(path, &rotated).await.assert_action("reissued")["diff"], dry_run["diff"]);
            server.put_spec(path, &rotated).await.assert_action("unchanged");
            assert!(subjects.insert(get_subject(&server, path).await));
        }
    }
}

#[tokio::test]
async fn java_accepts_generated_subject_under_dns_constraints() {
    let server = Server::start().await;
    let spec = json!({"parent": "root", "name_constraints": {"permitted": ["internal"]}});
    server.put_spec(CUSTOM, spec).await.assert_action("created");
    server.put_spec(format!("{X509_ISSUERS}/sub"), json!({"parent": "custom"})).await.assert_action("created");
    server.put_spec(WEB, leaf_spec("sub")).await.assert_action("created");
    let files = download_files(&server, WEB).await;
    files.write("Verify.java", JAVA_VERIFIER);
    files.run_shell("java Verify.java");
}

#[tokio::test]
async fn omitted_subject_and_algorithm_keep_key() {
    let server = Server::start().await;
    let (key_id, subject) = (server.get_status(ROOT).await["keys"][0]["id"].clone(), get_subject(&server, ROOT).await);
    let shortened = server.put_spec(ROOT, json!({"lifetime": "10y"})).await.assert_action("reissued");
    assert_eq!((shortened.diff_fields(), &shortened["status"]["keys"][0]["id"]), (vec!["lifetime"], &key_id));
    assert_eq!(get_subject(&server, ROOT).await, subject);

    let key = json!({"algorithm": "ecdsa-p384"});
    for (path, spec) in [(CUSTOM, json!({"subject": {"CN": "custom"}, "key": key})), (CUSTOM_SSH, json!({"key": key}))]
    {
        let created = server.put_spec(path, spec).await.assert_action("created");
        assert_eq!(server.put_spec(path, json!({})).await.assert_action("unchanged")["status"], created["status"]);
        let rotated = server.put_spec(path, json!({"key_version": 2, "activate_after": "0s"})).await;
        assert_eq!(rotated.assert_action("reissued")["status"]["normalized"]["key"], key);
    }
}

#[tokio::test]
async fn built_in_issuer_is_replaced_only_once() {
    let (server, offline) = (Server::start().await, ScratchDir::new());
    generate_external_ca(&offline, "corp", "");
    let import = json!({
        "spec": {"import": true, "certificate": offline.read("corp.pem")},
        "secrets": {"private_key": offline.read("corp.key")},
    });
    let with_subject = |name: &str| json!({"spec": {"parent": "root", "subject": {"CN": name}}});
    let with_algorithm = |algorithm: &str| json!({"spec": {"key": {"algorithm": algorithm}}});
    let cases = [
        (ROOT, import, json!({"spec": {"lifetime": "10y"}})),
        (DEFAULT, with_subject("First CA"), with_subject("Second CA")),
        (USER, with_algorithm("ecdsa-p256"), with_algorithm("ed25519")),
    ];
    for (path, first, second) in &cases {
        assert_eq!(server.put(path, first).await.assert_action("reissued")["status"]["keys"].array().len(), 1);
        server.put(path, second).await.assert_error(409, "key_version_required");
    }
    // Stored format 1 leaves `built_in` set after a replacement.
    server.env.run_sql(
        r#"UPDATE resources SET record = replace(record, '"built_in":false', '"built_in":true');
           UPDATE meta SET issuer_epoch = issuer_epoch + 1"#,
    );
    for (path, first, second) in &cases {
        server.put(path, second).await.assert_error(409, "key_version_required");
        server.put(path, first).await.assert_action("unchanged");
    }
}

#[tokio::test]
async fn openapi_examples_do_not_change_built_in_issuers() {
    let server = Server::start().await;
    let document = server.get("/openapi.json").await.assert_status(200);
    for (collection, built_in) in [(X509_ISSUERS, DEFAULT), (SSH_ISSUERS, USER)] {
        let operations = &document["paths"][format!("{collection}/{{name}}")];
        for method in ["put", "delete"] {
            let path = format!("{collection}/{}", operations[method]["parameters"][0]["example"].str());
            server.get(path).await.assert_status(404);
        }
        let body = &operations["put"]["requestBody"]["content"]["application/json"]["example"];
        server.put(built_in, body).await.assert_action("unchanged");
    }
}
