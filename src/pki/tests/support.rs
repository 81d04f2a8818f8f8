//! Fixtures for the tests of `pki` and `keys`.

use std::{fmt::Debug, fs, process::Command, sync::Arc, time::SystemTime};

use serde_json::json;

use crate::{
    keys::{self, BundleInput, ImportedBundle, PrivateKey, import_bundle},
    pki::{
        self, Signer, random,
        x509::{
            self, Authority, CaTemplate, Certificate, CrlTemplate, LeafTemplate, RevocationUrls, RevokedCertificate,
            ocsp::{ResponseTemplate, SingleResponse},
        },
    },
    spec::{
        Duration, Instant, KeyAlgorithm,
        x509::{NameConstraints, Profile},
    },
};

/// One per key type. Larger RSA keys differ only in how long they take to generate.
pub const ALGORITHMS: [KeyAlgorithm; 5] = [
    KeyAlgorithm::EcdsaP256,
    KeyAlgorithm::EcdsaP384,
    KeyAlgorithm::EcdsaP521,
    KeyAlgorithm::Ed25519,
    KeyAlgorithm::Rsa2048,
];
pub const NEW_P256: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
pub const CA_EXTENSIONS: &str = "basicConstraints=critical,CA:TRUE\nkeyUsage=critical,keyCertSign,cRLSign";

/// A temporary directory in which external tools run.
pub struct TestDirectory(tempfile::TempDir);

pub struct TestCa {
    pub certificate: Certificate,
    pub authority: Authority,
    pub signer: Arc<dyn Signer>,
}

#[derive(Default)]
pub struct CaConstraints {
    pub path_length: Option<u8>,
    pub names: NameConstraints,
}

impl TestDirectory {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Returns stdout followed by stderr, as an error if the shell command failed.
    pub fn try_run(&self, command: &str) -> Result<String, String> {
        let output = Command::new("sh").args(["-ec", command]).env("TZ", "UTC").current_dir(&self.0).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() { Ok(text) } else { Err(text) }
    }

    #[track_caller]
    pub fn run(&self, command: &str) -> String {
        self.try_run(command).unwrap_or_else(|output| panic!("`{command}` failed: {output}"))
    }

    /// Creates `{name}.key` and `{name}.pem` with OpenSSL. `extensions` are lines of its configuration file.
    pub fn create_with_openssl(&self, name: &str, parent: Option<&str>, extensions: &str) {
        self.write("openssl.cnf", format!("[req]\ndistinguished_name=dn\n[dn]\n[extensions]\n{extensions}\n"));
        let parent = parent.map(|parent| format!("-CA {parent}.pem -CAkey {parent}.key")).unwrap_or_default();
        self.run(&format!(
            "openssl req -x509 {NEW_P256} -config openssl.cnf -extensions extensions -subj /CN={name} {parent} \
             -keyout {name}.key -out {name}.pem"
        ));
    }

    /// Imports the certificates of all `names` and the key of the first.
    pub fn import_bundle(&self, names: &[&str]) -> keys::Result<ImportedBundle> {
        let pem: String = names.iter().map(|name| self.read_text(&format!("{name}.pem"))).collect();
        let key = self.read_text(&format!("{}.key", names[0]));
        import_bundle(BundleInput { certificate_pem: Some(&pem), private_key: Some(&key), ..BundleInput::default() })
    }

    pub fn check_can_issue(&self, names: &[&str]) -> pki::Result<()> {
        self.import_bundle(names).unwrap().certificates.check_can_issue(now())
    }

    pub fn load_ca(&self, names: &[&str]) -> TestCa {
        let ImportedBundle { certificates, key } = self.import_bundle(names).unwrap();
        certificates.check_can_issue(now()).unwrap();
        let ancestors: Vec<_> = certificates.chain.into_iter().chain(certificates.root).collect();
        TestCa {
            authority: Authority::new(&certificates.certificate, &ancestors).unwrap(),
            certificate: certificates.certificate,
            signer: key.unwrap().to_signer().unwrap(),
        }
    }

    /// Signs a CA certificate with `pki`, and writes `{name}.pem` and `{name}.key`.
    pub fn issue_ca(
        &self,
        name: &str,
        key: &PrivateKey,
        parent: Option<&TestCa>,
        constraints: CaConstraints,
    ) -> pki::Result<()> {
        let template = CaTemplate {
            subject: &format!("CN={name},O=Shop,C=DE").parse().unwrap(),
            public_key: key.public_key(),
            serial: &random::generate_x509_serial(),
            not_before: now().minus(Duration::hours(1)),
            not_after: days_from_now(30),
            path_length: constraints.path_length,
            name_constraints: &constraints.names,
        };
        let der = match parent {
            Some(parent) => parent.authority.sign_ca(&template, &create_urls(), &*parent.signer)?,
            None => x509::sign_root(&template, &*key.to_signer().unwrap())?,
        };
        self.write(&format!("{name}.pem"), x509::certificate_to_pem(&der));
        self.write(&format!("{name}.key"), key.to_pem());
        Ok(())
    }

    /// Signs a leaf for a new key, and writes `{name}.pem`.
    pub fn issue_leaf(&self, name: &str, ca: &TestCa, profile: &Profile) -> pki::Result<Certificate> {
        let der = ca.authority.sign_leaf(&create_template(profile, &generate_p256()), &create_urls(), &*ca.signer)?;
        self.write(&format!("{name}.pem"), x509::certificate_to_pem(&der));
        Certificate::from_der(der)
    }
}

impl TestCa {
    pub fn sign_crl(&self, number: u64, revoked: Vec<RevokedCertificate>) -> Vec<u8> {
        let template =
            CrlTemplate { number, this_update: now(), next_update: days_from_now(7), revoked, scope: Vec::new() };
        self.authority.sign_crl(template, &*self.signer).unwrap()
    }
}

pub fn now() -> Instant {
    Instant::from_unix(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().try_into().unwrap())
}

pub fn days_from_now(days: i64) -> Instant {
    now().plus(Duration::days(days))
}

pub fn generate_p256() -> PrivateKey {
    PrivateKey::generate(KeyAlgorithm::EcdsaP256).unwrap()
}

pub fn create_ocsp_template(responses: &[SingleResponse]) -> ResponseTemplate<'_> {
    ResponseTemplate { responses, this_update: now(), next_update: days_from_now(1), nonce: None, certificates: &[] }
}

pub fn create_urls() -> RevocationUrls {
    RevocationUrls {
        crl: Some("http://ca.example.com/crl".into()),
        ocsp: Some("http://ca.example.com/ocsp".into()),
        ..Default::default()
    }
}

pub fn create_profile(subject: &str, sans: &[&str]) -> Profile {
    let profile = json!({
        "subject": subject, "sans": sans, "usages": ["server_auth"], "key_usages": ["digital_signature"], "extensions": [],
    });
    serde_json::from_value(profile).unwrap()
}

pub fn create_web_profile() -> Profile {
    create_profile("", &["web.example.com"])
}

pub fn create_template<'a>(profile: &'a Profile, key: &'a PrivateKey) -> LeafTemplate<'a> {
    LeafTemplate {
        profile,
        public_key: key.public_key(),
        serial: random::generate_x509_serial().leak(),
        not_before: now().minus(Duration::hours(1)),
        not_after: days_from_now(1),
    }
}

pub fn verify_with_webpki(leaf: &Certificate, root: &Certificate, crls: &[&[u8]]) -> Result<(), webpki::Error> {
    let (leaf, root) = (leaf.der().into(), root.der().into());
    let crls: Vec<webpki::CertRevocationList> =
        crls.iter().map(|der| webpki::BorrowedCertRevocationList::from_der(der).unwrap().into()).collect();
    let crls: Vec<_> = crls.iter().collect();
    webpki::EndEntityCert::try_from(&leaf)?
        .verify_for_usage(
            webpki::ALL_VERIFICATION_ALGS,
            &[webpki::anchor_from_trusted_cert(&root)?],
            &[],
            rustls::pki_types::UnixTime::now(),
            webpki::KeyUsage::server_auth(),
            webpki::RevocationOptionsBuilder::new(&crls).ok().map(|options| options.build()),
            None,
        )
        .map(drop)
}

#[track_caller]
pub fn assert_rejected<T: Debug>(result: Result<T, impl Into<keys::Error>>, expected_field: &str, fragment: &str) {
    match result.map_err(Into::into) {
        Err(error) if error.field() == Some(expected_field) && error.to_string().contains(fragment) => {}
        other => panic!("expected {expected_field} to be rejected with {fragment:?}, got {other:?}"),
    }
}

#[track_caller]
pub fn assert_contains_all(output: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert!(output.contains(fragment), "{fragment:?} is missing from:\n{output}");
    }
}
