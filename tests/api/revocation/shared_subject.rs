//! CRLs of keys that share a subject, verified with OpenSSL, GnuTLS, Java and webpki.

use rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{BorrowedCertRevocationList, CertRevocationList, EndEntityCert, KeyUsage, RevocationOptionsBuilder};

use super::*;

/// Certificate chains in files, each with whether its leaf is revoked.
struct Leaves {
    files: ScratchDir,
    cases: Vec<(String, bool)>,
}

impl Leaves {
    fn new() -> Self {
        Self { files: ScratchDir::new(), cases: Vec::new() }
    }

    /// Issues one valid and one revoked leaf under the active key of `issuer`.
    async fn issue_pair(&mut self, server: &Client, issuer: &str) {
        for is_revoked in [false, true] {
            let name = format!("{issuer}-{}", self.cases.len());
            let path = format!("{X509}/{name}");
            server.put_spec(&path, json!({"sans": ["web.internal"], "issuer": issuer})).await.assert_action("created");
            self.files.write(&name, server.download(format!("{path}/fullchain.pem")).await);
            if is_revoked {
                revoke_certificate(server, &path, "superseded").await;
            }
            // A stored CRL must not hide a later revocation under another key.
            server.download(format!("{X509_ISSUERS}/{issuer}/crl.pem")).await;
            self.cases.push((name, is_revoked));
        }
    }

    /// Downloads the CRLs of `issuers`, and the trust anchors of the first.
    async fn download_crls(&self, server: &Client, issuers: &[&str]) {
        let mut crls = String::new();
        for issuer in issuers {
            crls += &server.download(format!("{X509_ISSUERS}/{issuer}/crl.pem")).await;
        }
        self.files.write("crls.pem", crls);
        self.files.write("ca.pem", server.download(format!("{X509_ISSUERS}/{}/ca.pem", issuers[0])).await);
    }

    fn verify_with_openssl_and_gnutls(&self) {
        for (name, is_revoked) in &self.cases {
            for command in [
                format!("openssl verify -crl_check_all -CAfile ca.pem -CRLfile crls.pem -untrusted {name} {name}"),
                format!("certtool --verify --load-ca-certificate ca.pem --load-crl crls.pem --infile {name}"),
            ] {
                if *is_revoked {
                    assert_contains(&self.files.assert_shell_fails(&command), "revoked");
                } else {
                    self.files.run_shell(&command);
                }
            }
        }
    }

    fn verify_with_java_and_webpki(&self) {
        let names: Vec<_> = self.cases.iter().map(|(name, _)| name.as_str()).collect();
        self.files.write("VerifyChains.java", include_str!("VerifyChains.java"));
        let output =
            self.files.run_shell(&format!("java -XX:TieredStopAtLevel=1 VerifyChains.java {}", names.join(" ")));
        let expected = self.cases.iter().map(|(_, is_revoked)| if *is_revoked { "REVOKED\n" } else { "good\n" });
        assert_eq!(output, expected.collect::<String>());

        let read_certificates =
            |name| Vec::from_iter(decode_pem_blocks(&self.files.read(name)).into_iter().map(CertificateDer::from));
        let (roots, crls) = (read_certificates("ca.pem"), decode_pem_blocks(&self.files.read("crls.pem")));
        let anchors: Vec<_> = roots.iter().map(|root| webpki::anchor_from_trusted_cert(root).unwrap()).collect();
        let crls: Vec<CertRevocationList> =
            crls.iter().map(|der| BorrowedCertRevocationList::from_der(der).unwrap().into()).collect();
        let crls: Vec<_> = crls.iter().collect();
        for (name, is_revoked) in &self.cases {
            let (chain, options) = (read_certificates(name), RevocationOptionsBuilder::new(&crls).unwrap().build());
            let leaf = EndEntityCert::try_from(&chain[0]).unwrap();
            let (algorithms, usage) = (webpki::ALL_VERIFICATION_ALGS, KeyUsage::server_auth());
            let result =
                leaf.verify_for_usage(algorithms, &anchors, &chain[1..], UnixTime::now(), usage, Some(options), None);
            assert_eq!(result.err(), is_revoked.then_some(webpki::Error::CertRevoked), "{name}");
        }
    }
}

async fn put_issuer(server: &Client, name: &str, spec: Value) {
    let response =
        server.put_spec(format!("{X509_ISSUERS}/{name}"), merge(&spec, json!({"activate_after": "0s"}))).await;
    assert!(response["changed"] == true, "{response:?}");
}

#[tokio::test]
async fn verifiers_agree_across_rotations_and_issuers_with_a_fixed_subject() {
    let (server, mut leaves) = (Server::start().await, Leaves::new());
    for version in [1, 2] {
        put_issuer(&server, "top", json!({"subject": {"CN": "Top CA"}, "key_version": version})).await;
        leaves.issue_pair(&server, "top").await;
        for issuer in ["team", "twin"] {
            put_issuer(&server, issuer, json!({"subject": {"CN": "Team CA"}, "parent": "top", "key_version": version}))
                .await;
            leaves.issue_pair(&server, issuer).await;
        }
    }
    leaves.download_crls(&server, &["team", "twin", "top"]).await;
    leaves.verify_with_openssl_and_gnutls();
    leaves.verify_with_java_and_webpki();
}

#[tokio::test]
async fn crl_scope_covers_certificates_that_have_no_alias() {
    for flags in [&["--revocation-url=http://127.0.0.1:1"][..], &[]] {
        let (server, mut leaves) = (Server::start_with(flags).await, Leaves::new());
        // The subject is not fixed yet, so these leaves have only the URL, or no distribution point.
        put_issuer(&server, "team", json!({"parent": "root"})).await;
        leaves.issue_pair(&server, "team").await;
        let subject = leaves.files.run_shell("openssl x509 -in team-0 -noout -issuer -nameopt RFC2253 | cut -d= -f2-");
        put_issuer(&server, "team", json!({"parent": "root", "subject_dn": subject.trim(), "key_version": 2})).await;
        leaves.issue_pair(&server, "team").await;
        leaves.download_crls(&server, &["team", "root"]).await;
        leaves.verify_with_openssl_and_gnutls();
        if !flags.is_empty() {
            leaves.verify_with_java_and_webpki();
        }
    }
}
