//! A write workload that records every response, and checks the server's state against those records.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
};

use fastrand::Rng;
use futures_util::{StreamExt, future::join, future::join_all, stream};

use crate::support::*;

const WRITER_COUNT: u64 = 8;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct CertificateName {
    collection: &'static str,
    name: String,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    serial: String,
    is_revocation: bool,
}

struct EventLog {
    /// Sorted.
    events: Vec<Event>,
    /// The cursor after the last event.
    cursor: String,
}

#[derive(Default)]
pub struct Workload {
    round: u64,
    /// The event cursor at the start of this round.
    start_cursor: String,
    /// Issued certificates, keyed by the path that looks them up by serial.
    certificates: RefCell<BTreeMap<String, Value>>,
    revoked: RefCell<BTreeSet<String>>,
    /// Every name for which a request was sent, with or without a response.
    requested_names: RefCell<BTreeSet<CertificateName>>,
    success_count: Cell<usize>,
    rejection_count: Cell<usize>,
    disconnect_count: Cell<usize>,
    stopped: Cell<bool>,
}

impl Workload {
    pub fn new() -> Self {
        Self { start_cursor: "0".into(), ..Self::default() }
    }

    /// Returns the workload for the next round, which uses different names.
    pub async fn next_round(&self, server: &Client) -> Self {
        Self { round: self.round + 1, start_cursor: self.fetch_events(server).await.cursor, ..Self::default() }
    }

    /// Creates, reissues and revokes certificates until `scenario` completes.
    pub async fn run_during(&self, server: &Client, scenario: impl Future<Output = ()>) {
        let stop = async {
            scenario.await;
            self.stopped.set(true);
        };
        join(join_all((0..WRITER_COUNT).map(|writer| self.run_writer(server, writer))), stop).await;
    }

    pub async fn wait_for_successes(&self, count: usize) {
        wait_for_increment("successful responses", &self.success_count, count).await;
    }

    pub async fn wait_for_rejections(&self, count: usize) {
        wait_for_increment("503 responses", &self.rejection_count, count).await;
    }

    pub fn disconnect_count(&self) -> usize {
        self.disconnect_count.get()
    }

    /// Asserts that every acknowledged write is stored, and that every unacknowledged request was atomic.
    pub async fn assert_consistent(&self, server: &Client) {
        // This write is serialized after any commit that is still in flight.
        let marker = format!("{X509}/audit?reissue=always");
        assert_eq!(server.put_spec(marker, json!({"sans": ["a.internal"]})).await["changed"], true);
        self.assert_acknowledged_writes(server).await;
        let requested_names = self.requested_names.borrow().clone();
        let mut expected: Vec<_> =
            stream::iter(&requested_names).map(|name| assert_name_consistent(server, name)).buffered(8).concat().await;
        expected.sort();
        assert_eq!(self.fetch_events(server).await.events, expected, "expected one event per change");
    }

    pub async fn assert_acknowledged_writes(&self, server: &Client) {
        let certificates = self.certificates.borrow().clone();
        let assert_stored = async |(path, certificate): (String, Value)| {
            assert_eq!(server.get(path).await.assert_status(200)["certificate"], certificate);
        };
        stream::iter(certificates).for_each_concurrent(8, assert_stored).await;
        for path in self.revoked.clone().into_inner() {
            assert!(
                server.get(&path).await.assert_status(200)["revocation"].is_object(),
                "{path} is no longer revoked"
            );
        }
    }

    async fn run_writer(&self, server: &Client, writer: u64) {
        let mut rng = Rng::with_seed(self.round * WRITER_COUNT + writer);
        let kind = writer as usize % 2;
        let (collection, spec) = ([X509, SSH][kind], &minimal_specs()[kind].1);
        let issued_path = |serial: &Value| format!("{}/{}", collection.replace("certificates", "issued"), serial.str());
        for n in (0..).take_while(|_| !self.stopped.get()) {
            let name = format!("r{}-{writer}-{}", self.round, n / 4);
            self.requested_names.borrow_mut().insert(CertificateName { collection, name: name.clone() });
            let request = match n % 4 > 0 && rng.u8(..3) == 0 {
                true => server.post(format!("{collection}/{name}/revoke"), json!({})),
                false => {
                    let body = json!({"spec": spec, "labels": {"request": format!("{name}-{n}")}});
                    server.put(format!("{collection}/{name}?reissue=always"), body)
                }
            };
            let Ok(response) = request.try_send().await else { return self.disconnect_count.update(|count| count + 1) };
            match (response.status, response.get("revoked")) {
                (200, Some(serials)) => self.revoked.borrow_mut().extend(serials.array().iter().map(issued_path)),
                (200 | 201, None) => {
                    let status = &response["status"];
                    self.certificates
                        .borrow_mut()
                        .insert(issued_path(&status["serial"]), status["certificate"].clone());
                }
                // The request that would have created this name was rejected.
                (404, _) if self.rejection_count.get() > 0 => continue,
                _ => {
                    response.assert_error(503, "unavailable").header("retry-after");
                    self.rejection_count.update(|count| count + 1);
                    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
                    continue;
                }
            }
            self.success_count.update(|count| count + 1);
        }
    }

    /// Returns this round's issuance and revocation events.
    async fn fetch_events(&self, server: &Client) -> EventLog {
        let (prefix, mut events, mut cursor) = (format!("r{}-", self.round), Vec::new(), self.start_cursor.clone());
        loop {
            let page = server.get(format!("/v1/events?limit=1000&after={cursor}")).await.assert_status(200);
            for event in page["items"].array() {
                if event["name"].str().starts_with(&prefix) && event["action"] != "key_downloaded" {
                    events.push(Event {
                        serial: event["serial"].str().to_owned(),
                        is_revocation: event["action"] == "revoked",
                    });
                }
            }
            cursor = page["cursor"].str().to_owned();
            if page["next"].is_null() {
                events.sort();
                return EventLog { events, cursor };
            }
        }
    }
}

async fn wait_for_increment(description: &str, counter: &Cell<usize>, increment: usize) {
    let target = counter.get() + increment;
    wait_until(description, async || (counter.get() >= target).then_some(())).await;
}

/// Asserts that the certificate's status, history, labels and key agree. Returns the events that its history implies.
async fn assert_name_consistent(server: &Client, CertificateName { collection, name }: &CertificateName) -> Vec<Event> {
    let path = format!("{collection}/{name}");
    let current = server.get(&path).await;
    if current.status == 404 {
        server.get(format!("{path}/history")).await.assert_status(404);
        return Vec::new();
    }
    let (current, history) = (current.assert_status(200), server.list_items(format!("{path}/history")).await);
    let status = &current["status"];
    assert_eq!(status["generation"], history.array().len(), "{path}");
    assert_eq!(status["serial"], history[0]["serial"], "{path}");
    assert_eq!(status["state"] == "revoked", history[0]["revocation"].is_object(), "{path}");
    let by_label =
        server.list_items(format!("{collection}?label=request={}", current["labels"]["request"].str())).await;
    assert_eq!(by_label.pluck("name"), [name]);

    let certificate = status["certificate"].str();
    if *collection == X509 {
        let key = rcgen::KeyPair::from_pem(&server.download(format!("{path}/key.pem")).await).unwrap();
        let certificate = decode_pem(certificate);
        let (_, certificate) = x509_parser::parse_x509_certificate(&certificate).unwrap();
        assert_eq!(certificate.public_key().subject_public_key.data, key.public_key_raw(), "{path}");
    } else {
        let key = ssh_key::PrivateKey::from_openssh(server.download(format!("{path}/key")).await).unwrap();
        let certificate = ssh_key::Certificate::from_openssh(certificate).unwrap();
        assert_eq!(certificate.public_key(), key.public_key().key_data(), "{path}");
    }
    let expected_events = |generation: &Value| {
        let serial = generation["serial"].str().to_owned();
        let issuance = Event { serial: serial.clone(), is_revocation: false };
        [Some(issuance), generation["revocation"].is_object().then_some(Event { serial, is_revocation: true })]
    };
    history.array().iter().flat_map(expected_events).flatten().collect()
}
