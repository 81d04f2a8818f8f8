//! Certificate file downloads, as used by curl and Ansible's `get_url`.

use crate::support::*;

const X509_FILES: [&str; 7] = ["cert.pem", "cert.der", "chain.pem", "fullchain.pem", "ca.pem", "key.pem", "bundle.pem"];
const SSH_FILES: [&str; 3] = ["cert.pub", "key", "key.pub"];

#[tokio::test]
async fn x509_files_match_status() {
    let server = Server::start().await;
    let status = &server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created")["status"];
    let [certificate, chain, ca] = ["certificate", "chain", "ca"].map(|part| status[part].str());
    assert_eq!((decode_pem_blocks(chain).len(), decode_pem_blocks(ca).len()), (1, 1));
    let key = server.download(format!("{WEB}/key.pem")).await;
    let expected = [
        ("cert.pem", certificate.into()),
        ("cert.der", decode_pem(certificate)),
        ("chain.pem", chain.into()),
        ("ca.pem", ca.into()),
        ("fullchain.pem", format!("{certificate}{chain}").into()),
        ("bundle.pem", format!("{key}{certificate}{chain}").into()),
    ];
    for (file, content) in expected {
        assert_eq!(server.get(format!("{WEB}/{file}")).await.assert_status(200).bytes, content, "{file}");
    }
    for file in ["key.pem", "bundle.pem"] {
        assert_contains(server.get(format!("{WEB}/{file}")).await.header("cache-control"), "no-store");
    }
}

#[tokio::test]
async fn ssh_key_and_certificate_files_match() {
    let server = Server::start().await;
    let response =
        server.put_spec(ALICE, json!({"type": "user", "principals": ["alice"]})).await.assert_action("created");
    let files = Sshd::download_identity(&server, ALICE).await;
    assert_eq!(files.read("id-cert.pub").trim_end(), response["status"]["certificate"].str().trim_end());
    files.write("given.pub", server.download(format!("{ALICE}/key.pub")).await);
    files.write("derived.pub", files.run_shell("ssh-keygen -yf id"));
    let fingerprint = |file| files.run_shell(&format!("ssh-keygen -lf {file} | cut -d' ' -f2"));
    assert_eq!(["given.pub", "id-cert.pub"].map(fingerprint), ["derived.pub"; 2].map(fingerprint));
}

#[tokio::test]
async fn file_etag_tracks_content_and_generation_parameter_is_enforced() {
    let server = Server::start().await;
    for ((path, spec), files) in minimal_specs().into_iter().zip([&X509_FILES[..], &SSH_FILES]) {
        server.put_spec(path, &spec).await.assert_action("created");
        for (generation, file) in (1..).zip(files) {
            let url = format!("{path}/{file}");
            let before = server.get(format!("{url}?generation={generation}")).await.assert_status(200);
            server.get(&url).header("if-none-match", before.header("etag")).await.assert_status(304);
            server.anonymous().get(&url).await.assert_status(401);
            server.put_spec(format!("{path}?reissue=always"), &spec).await.assert_action("reissued");
            server.get(format!("{url}?generation={generation}")).await.assert_error(409, "generation_mismatch");
            let after = server.get(&url).await.assert_status(200);
            assert_eq!(after.header("etag") == before.header("etag"), after.bytes == before.bytes, "{file}");
        }
        server.get(format!("{path}/other.pem")).await.assert_error(404, "not_found");
    }
}

#[tokio::test]
async fn stored_key_is_deleted_when_caller_provides_public_key() {
    let (server, keys) = (Server::start().await, ScratchDir::new());
    let caller_keys =
        [(keys.generate_openssl_key("a"), &["key.pem", "bundle.pem"][..]), (keys.generate_ssh_key("b"), &["key"])];
    for ((path, spec), (public_key, files)) in minimal_specs().into_iter().zip(caller_keys) {
        server.put_spec(path, &spec).await.assert_action("created");
        server.put_spec(path, merge(&spec, json!({"public_key": public_key}))).await.assert_action("reissued");
        for file in files {
            server.get(format!("{path}/{file}")).await.assert_error(404, "not_found");
        }
    }
    server.post(format!("{WEB}/pkcs12"), json!({"password": "changeit"})).await.assert_error(404, "not_found");
}

#[tokio::test]
async fn openssl_and_keytool_read_pkcs12() {
    let server = Server::start().await;
    for (algorithm, legacy, cipher) in [("ecdsa-p256", false, "AES-256-CBC"), ("rsa-2048", true, "TripleDES")] {
        server.put_spec(WEB, json!({"sans": ["web.internal"], "key": {"algorithm": algorithm}})).await;
        let files = download_files(&server, WEB).await;
        let pkcs12 = server.post(format!("{WEB}/pkcs12"), json!({"password": "pass word", "legacy": legacy})).await;
        assert_contains(pkcs12.header("cache-control"), "no-store");
        files.write("web.p12", pkcs12.assert_status(200).bytes);
        let open_command = "openssl pkcs12 -in web.p12 -passin 'pass:pass word'";
        assert_contains(&files.run_shell(&format!("{open_command} -info -noout 2>&1")), cipher);
        assert_eq!(
            decode_pem_blocks(&files.run_shell(&format!("{open_command} -nokeys")))[..2],
            decode_pem_blocks(&files.read("fullchain.pem"))
        );
        assert_eq!(
            files.run_shell(&format!("{open_command} -nocerts -nodes | openssl pkey")),
            files.run_shell("openssl pkey -in key.pem")
        );
        files.assert_shell_fails("openssl pkcs12 -in web.p12 -passin pass:wrong -noout");

        // Copying the entry makes Java decrypt the key; listing it does not.
        files.run_shell(
            "keytool -importkeystore -noprompt -srckeystore web.p12 -srcstorepass 'pass word' \
             -destkeystore copy.jks -deststoretype JKS -deststorepass changeit",
        );
        let listed = files.run_shell("keytool -J-Duser.language=en -list -rfc -keystore copy.jks -storepass changeit");
        assert_contains(&listed, "PrivateKeyEntry");
        assert_eq!(decode_pem_blocks(&listed)[..2], decode_pem_blocks(&files.read("fullchain.pem")));
    }
    server.post(format!("{WEB}/pkcs12"), json!({})).await.assert_field_error(422, "password");
}

#[tokio::test]
async fn head_request_for_key_file_records_no_download() {
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        server.put_spec(path, spec).await.assert_action("created");
    }
    let count_downloads = async || {
        server
            .list_items("/v1/events")
            .await
            .pluck("action")
            .into_iter()
            .filter(|action| *action == "key_downloaded")
            .count()
    };
    for (index, path) in
        [format!("{WEB}/key.pem"), format!("{WEB}/bundle.pem"), format!("{ALICE}/key")].iter().enumerate()
    {
        assert!(server.request("HEAD", path).await.assert_status(200).bytes.is_empty());
        assert_eq!(count_downloads().await, index);
        server.get(path).await.assert_status(200);
        assert_eq!(count_downloads().await, index + 1);
    }
}
