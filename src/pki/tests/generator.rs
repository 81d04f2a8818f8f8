//! Seeded random inputs for the encoders.

use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use serde_json::{Value, json};
use ssh_key::public::{EcdsaPublicKey, Ed25519PublicKey, KeyData, SkEcdsaSha2NistP256, SkEd25519};

use super::support::ALGORITHMS;
use crate::{
    keys::PrivateKey,
    pki::{
        Signer,
        x509::{CaTemplate, CrlTemplate, LeafTemplate, RevocationUrls, RevokedCertificate},
    },
    spec::{
        Duration, Instant, RevocationReason, ValidityPeriod, ssh,
        x509::{NameConstraints, Profile, Subject},
    },
};

/// 2050-01-01T00:00:00Z, from which X.509 uses GeneralizedTime.
pub const YEAR_2050: i64 = 2_524_608_000;

#[rustfmt::skip]
const RDNS: &[&str] = &[
    "CN=web", "CN=a\\, b", "O=Müller+L=Köln", "OU=a", "OU=b", "DC=corp", "DC=com", "C=DE", "serialNumber=1?",
    "emailAddress=al@example.com", "UID=al+CN=日本", "1.2.3.4=custom",
];
#[rustfmt::skip]
const SANS: &[&str] = &[
    "web.example.com", "*.example.com", "köln.example", "10.0.0.5", "::1", "::ffff:10.1.2.3", "al@example.com",
    "spiffe://shop/a", "urn:uuid:f81d4fae", "UPN:al@corp.example", "UPN:jürgen@corp.example",
];
#[rustfmt::skip]
const USAGES: &[&str] = &[
    "server_auth", "client_auth", "code_signing", "email_protection", "time_stamping", "ocsp_signing", "ipsec_ike",
    "smartcard_logon", "2.5.29.37.0", "2.999.1",
];
#[rustfmt::skip]
const KEY_USAGES: &[&str] = &[
    "digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement",
    "encipher_only", "decipher_only",
];
#[rustfmt::skip]
const SUBTREES: &[&str] = &[
    "DNS:shop.example", "DNS:.below.example", "IP:10.0.0.0/8", "IP:0.0.0.0/0", "IP:fd00::/8", "IP:::1/128",
    "email:shop.example", "email:al@shop.example", "URI:shop.example", "URI:.below.example",
];

pub struct TestKey {
    pub key: PrivateKey,
    pub signer: Arc<dyn Signer>,
}

static KEYS: LazyLock<[TestKey; 5]> = LazyLock::new(|| {
    ALGORITHMS.map(|algorithm| {
        let key = PrivateKey::generate(algorithm).unwrap();
        TestKey { signer: key.to_signer().unwrap(), key }
    })
});

/// The content of a certificate. It has the fields of both a leaf and a CA.
pub struct X509Case {
    pub profile: Profile,
    pub key: &'static TestKey,
    pub serial: Vec<u8>,
    pub not_before: Instant,
    pub not_after: Instant,
    pub urls: RevocationUrls,
    pub ca_subject: Subject,
    pub path_length: Option<u8>,
    pub name_constraints: NameConstraints,
}

impl X509Case {
    pub fn as_leaf_template(&self) -> LeafTemplate<'_> {
        let Self { ref profile, key, ref serial, not_before, not_after, .. } = *self;
        LeafTemplate { profile, public_key: key.key.public_key(), serial, not_before, not_after }
    }

    pub fn as_ca_template(&self) -> CaTemplate<'_> {
        let LeafTemplate { public_key, serial, not_before, not_after, .. } = self.as_leaf_template();
        let Self { ca_subject: ref subject, path_length, ref name_constraints, .. } = *self;
        CaTemplate { subject, public_key, serial, not_before, not_after, path_length, name_constraints }
    }
}

pub struct Generator(Rng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    pub fn choose_key(&mut self) -> &'static TestKey {
        &KEYS[self.0.usize(..KEYS.len())]
    }

    /// Returns a CA without constraints, under which every other case can be signed.
    pub fn generate_root_case(&mut self) -> X509Case {
        X509Case { path_length: None, name_constraints: NameConstraints::default(), ..self.generate_x509_case() }
    }

    pub fn generate_x509_case(&mut self) -> X509Case {
        let mut sans: Vec<String> = self.choose_subset(SANS).into_iter().map(Into::into).collect();
        // Enough names for each form of DER length.
        sans.extend((0..self.choose(&[0, 0, 0, 0, 10, 100])).map(|index| format!("host{index}.example.com")));
        let extensions: Vec<Value> = self
            .choose_subset(&["1.3.6.1.4.1.32473.1", "2.5.29.32", "1.3.6.1.5.5.7.1.24", "1.2.840.99999.7"])
            .into_iter()
            .map(|oid| {
                let value = self.choose(&["BQA=", "DAVoZWxsbw==", "MAMCAQU="]);
                json!({"oid": oid, "critical": self.0.bool(), "value": value})
            })
            .collect();
        let usages = if self.0.u8(..8) == 0 { vec!["time_stamping"] } else { self.choose_subset(USAGES) };
        let profile = json!({
            "subject": self.choose_subset(RDNS).join(","), "sans": sans, "usages": usages,
            "key_usages": self.choose_subset(KEY_USAGES), "extensions": extensions,
        });
        let constraints = json!({"permitted": self.choose_subset(SUBTREES), "excluded": self.choose_subset(SUBTREES)});
        let [not_before, not_after] = self.generate_period();
        X509Case {
            profile: serde_json::from_value(profile).unwrap(),
            key: self.choose_key(),
            serial: self.generate_serial(),
            not_before,
            not_after,
            urls: RevocationUrls {
                crl: self.0.bool().then(|| "http://ca.example.com/crl".into()),
                ocsp: self.0.bool().then(|| "https://[::1]:8740/ocsp".into()),
                ..Default::default()
            },
            ca_subject: [vec!["CN=ca"], self.choose_subset(RDNS)].concat().join(",").parse().unwrap(),
            path_length: self.choose(&[None, Some(0), Some(1), Some(128), Some(255)]),
            name_constraints: serde_json::from_value(constraints).unwrap(),
        }
    }

    pub fn generate_crl(&mut self) -> CrlTemplate {
        let [this_update, next_update] = self.generate_period();
        let revoked = (0..self.choose(&[0, 1, 3, 40])).map(|_| RevokedCertificate {
            serial: self.generate_serial(),
            revoked_at: self.generate_instant(),
            reason: self.choose(RevocationReason::ALL),
        });
        CrlTemplate {
            scope: Vec::new(),
            revoked: revoked.collect(),
            number: self.generate_u64(),
            this_update: this_update.minus(Duration::seconds(1)),
            next_update: next_update.plus(Duration::seconds(1)),
        }
    }

    pub fn generate_ssh_profile(&mut self) -> ssh::Profile {
        let mut generate_options = |names: &[&'static str]| -> serde_json::Map<String, Value> {
            let names = self.choose_subset(names).into_iter();
            names.map(|name| (name.into(), self.choose(&["", "echo \"hi\"", "10.0.0.0/8,::1", "ü"]).into())).collect()
        };
        let critical_options = generate_options(&["force-command", "source-address", "verify-required"]);
        let extensions =
            generate_options(&["permit-X11-forwarding", "permit-pty", "no-touch-required", "a@example.com"]);
        let profile = json!({
            "type": self.choose(&["user", "host"]), "principals": self.choose_subset(&["al", "bö", "web.example.com"]),
            "key_id": self.choose(&["", "al's key", "日本"]), "critical_options": critical_options, "extensions": extensions,
        });
        serde_json::from_value(profile).unwrap()
    }

    /// Also returns FIDO keys.
    pub fn generate_ssh_key(&mut self) -> ssh::PublicKey {
        let data = match (self.choose_key().key.to_ssh_public_key().unwrap().data().clone(), self.0.bool()) {
            (KeyData::Ed25519(Ed25519PublicKey(bytes)), true) => SkEd25519::new(Ed25519PublicKey(bytes), "ssh:").into(),
            (KeyData::Ecdsa(EcdsaPublicKey::NistP256(point)), true) => SkEcdsaSha2NistP256::new(point, "ssh:").into(),
            (data, _) => data,
        };
        ssh::PublicKey::new(data).unwrap()
    }

    pub fn generate_ssh_validity(&mut self) -> ValidityPeriod {
        let [not_before, not_after] = self.generate_period().map(|instant| (self.0.u8(..3) > 0).then_some(instant));
        ValidityPeriod { not_before, not_after }
    }

    pub fn generate_u64(&mut self) -> u64 {
        let random = self.0.u64(..);
        self.choose(&[0, 127, 128, u64::MAX, random, random >> 24])
    }

    fn generate_serial(&mut self) -> Vec<u8> {
        let mut serial = vec![0; self.0.usize(1..20)];
        self.0.fill(&mut serial);
        serial[0] = self.choose(&[0, 0x7f, 0x80, serial[0]]);
        *serial.last_mut().unwrap() |= 1;
        serial
    }

    fn generate_instant(&mut self) -> Instant {
        let (earlier, later) = (self.0.i64(0..YEAR_2050), self.0.i64(YEAR_2050..Instant::MAX.unix()));
        Instant::from_unix(self.choose(&[0, earlier, earlier, YEAR_2050 - 1, YEAR_2050, later, Instant::MAX.unix()]))
    }

    /// Returns two instants in ascending order.
    fn generate_period(&mut self) -> [Instant; 2] {
        let mut instants = [self.generate_instant(), self.generate_instant()];
        instants.sort();
        instants
    }

    fn choose<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.0.usize(..items.len())]
    }

    /// Returns a shuffled subset, which is often empty.
    fn choose_subset<T: Copy>(&mut self, items: &[T]) -> Vec<T> {
        let mut subset = items.to_vec();
        self.0.shuffle(&mut subset);
        subset.truncate(if self.0.u8(..5) == 0 { 0 } else { self.0.usize(..=items.len()) });
        subset
    }
}
