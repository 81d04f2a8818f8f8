//! Compares random concurrent requests to three replicas with skewed clocks against a sequential model.
//!
//! The requests of a round overlap. Their responses must match the model's for some sequential order.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use futures_util::future::join_all;

use crate::support::*;

const NAMES: [&str; 2] = ["a", "b"];
const OPERATIONS_PER_ROUND: usize = 6;

#[derive(Clone, Copy, Debug)]
enum Operation {
    Put { name: usize, hours: i64, forced: bool },
    Revoke { name: usize },
    Delete { name: usize, revoke: bool },
    Get { name: usize },
    Rotate { version: u32 },
}

/// The part of a response that the model predicts.
#[derive(Clone, Debug, PartialEq)]
enum Outcome {
    Status(u16),
    Put { generation: usize, changed: bool, reasons: BTreeSet<String> },
    Revoked { changed: bool, count: usize },
    Found { generation: usize, state: String },
    Rotated { changed: bool },
}

/// A completed operation, with the clock of the replica that served it.
#[derive(Clone, Debug)]
struct Observation {
    operation: Operation,
    now: i64,
    outcome: Outcome,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Model {
    rotation_count: u32,
    histories: [History; NAMES.len()],
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct History {
    generations: Vec<Certificate>,
    exists: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Certificate {
    hours: i64,
    rotation_count: u32,
    not_after: i64,
    revoked: bool,
}

impl Certificate {
    fn state(self, now: i64) -> &'static str {
        match self.not_after - now {
            _ if self.revoked => "revoked",
            ..=0 => "expired",
            remaining if remaining <= self.hours * HOUR / 3 => "renewal_due",
            _ => "valid",
        }
    }
}

impl History {
    fn current(&self) -> Option<Certificate> {
        self.generations.last().copied().filter(|_| self.exists)
    }

    fn revoke(&mut self, now: i64) -> Outcome {
        let (mut changed, mut count) = (false, 0);
        for (age, certificate) in self.generations.iter_mut().rev().enumerate() {
            if age == 0 || now < certificate.not_after {
                changed |= !std::mem::replace(&mut certificate.revoked, true);
                count += 1;
            }
        }
        if count == 0 { Outcome::Status(404) } else { Outcome::Revoked { changed, count } }
    }

    fn put(&mut self, desired: Certificate, forced: bool, now: i64) -> Outcome {
        let mut reasons = BTreeSet::new();
        if let Some(current) = self.current() {
            if current.revoked && !forced {
                return Outcome::Status(409);
            }
            let state = Certificate { revoked: false, ..current }.state(now);
            let conditions = [
                ("spec_changed", current.hours != desired.hours),
                ("issuer_changed", current.rotation_count != desired.rotation_count),
                ("revoked", current.revoked),
                (state, state != "valid" && desired.not_after > current.not_after),
                ("not_yet_valid", current.not_after - current.hours * HOUR - 60 > now),
                ("forced", forced),
            ];
            reasons.extend(conditions.into_iter().filter(|(_, applies)| *applies).map(|(reason, _)| reason.to_owned()));
        }
        let changed = !std::mem::replace(&mut self.exists, true) || !reasons.is_empty();
        self.generations.extend(changed.then_some(desired));
        Outcome::Put { generation: self.generations.len(), changed, reasons }
    }
}

impl Model {
    fn apply_operation(&mut self, operation: Operation, now: i64) -> Outcome {
        match operation {
            Operation::Put { name, hours, forced } => {
                let desired = Certificate {
                    hours,
                    rotation_count: self.rotation_count,
                    not_after: now + hours * HOUR,
                    revoked: false,
                };
                self.histories[name].put(desired, forced, now)
            }
            Operation::Revoke { name } => self.histories[name].revoke(now),
            Operation::Delete { name, .. } | Operation::Get { name } if !self.histories[name].exists => {
                Outcome::Status(404)
            }
            Operation::Delete { name, revoke } => {
                if revoke {
                    self.histories[name].revoke(now);
                }
                self.histories[name].exists = false;
                Outcome::Status(204)
            }
            Operation::Get { name } => {
                let history = &self.histories[name];
                Outcome::Found {
                    generation: history.generations.len(),
                    state: history.current().unwrap().state(now).into(),
                }
            }
            Operation::Rotate { version } => {
                Outcome::Rotated { changed: std::mem::replace(&mut self.rotation_count, version - 1) != version - 1 }
            }
        }
    }

    /// Adds to `states` the final state of every order of `observations` that produces the observed outcomes.
    fn find_linearizations(&self, observations: &[Observation], states: &mut BTreeSet<Self>) {
        if observations.is_empty() {
            states.insert(self.clone());
        }
        for (index, Observation { operation, now, outcome }) in observations.iter().enumerate() {
            let mut next = self.clone();
            if next.apply_operation(*operation, *now) == *outcome {
                next.find_linearizations(&[&observations[..index], &observations[index + 1..]].concat(), states);
            }
        }
    }
}

struct TestTarget {
    collection: &'static str,
    spec: Value,
    issuer: String,
    issuer_spec: Value,
}

impl TestTarget {
    async fn send(&self, server: &Client, operation: Operation) -> Response {
        let path = |name: usize| format!("{}/{}", self.collection, NAMES[name]);
        match operation {
            Operation::Put { name, hours, forced } => server.put_spec(
                path(name) + if forced { "?reissue=always" } else { "" },
                merge(&self.spec, json!({"lifetime": format!("{hours}h")})),
            ),
            Operation::Revoke { name } => server.post(path(name) + "/revoke", json!({})),
            Operation::Delete { name, revoke } => server.delete(format!("{}?revoke={revoke}", path(name))),
            Operation::Get { name } => server.get(path(name)),
            Operation::Rotate { version } => server.put_spec(
                &self.issuer,
                merge(&self.issuer_spec, json!({"key_version": version, "activate_after": "0s"})),
            ),
        }
        .await
    }
}

impl Outcome {
    fn from_response(operation: Operation, response: &Response) -> Self {
        let changed = response["changed"] == true;
        let generation = response["status"]["generation"].as_u64().unwrap_or_default() as usize;
        match operation {
            _ if !matches!(response.status, 200 | 201) => Self::Status(response.status),
            Operation::Put { .. } => Self::Put {
                generation,
                changed,
                reasons: response["reasons"].strings().into_iter().map(Into::into).collect(),
            },
            Operation::Revoke { .. } => Self::Revoked { changed, count: response["revoked"].array().len() },
            Operation::Get { .. } | Operation::Delete { .. } => {
                Self::Found { generation, state: response["status"]["state"].str().into() }
            }
            // A replica that finds the CA certificate future-dated also reports a change, without rotating the key.
            Operation::Rotate { .. } => {
                Self::Rotated { changed: response["reasons"].strings().contains(&"spec_changed") }
            }
        }
    }
}

fn generate_operation(rng: &mut Rng, version: u32) -> Operation {
    let name = rng.usize(..NAMES.len());
    match rng.u8(..20) {
        0..11 => Operation::Put { name, hours: if rng.u8(..5) == 0 { 6 } else { 3 }, forced: rng.u8(..4) == 0 },
        11..13 => Operation::Revoke { name },
        13..16 => Operation::Delete { name, revoke: rng.bool() },
        16..19 => Operation::Get { name },
        _ => Operation::Rotate { version },
    }
}

async fn check_linearizability(seed: u64) {
    let (mut rng, server) = (Rng::with_seed(seed), InProcessServer::start().await);
    let replicas = [server.start_skewed_replica(-50 * 60).await, server.start_skewed_replica(70 * 60).await, server];
    let kind = seed as usize % 2;
    let issuer = [format!("{X509_ISSUERS}/default"), format!("{SSH_ISSUERS}/user")][kind].clone();
    let issuer_spec = replicas[0].get(&issuer).await["spec"].clone();
    let target =
        TestTarget { collection: [X509, SSH][kind], spec: minimal_specs()[kind].1.clone(), issuer, issuer_spec };

    let (mut states, mut serials) = (BTreeSet::from([Model::default()]), BTreeMap::new());
    for round in 0..40 {
        let version = states.first().unwrap().rotation_count + 2;
        let operations: Vec<_> = (0..OPERATIONS_PER_ROUND)
            .map(|_| (generate_operation(&mut rng, version), rng.choice(&replicas).unwrap()))
            .collect();
        let responses = join_all(operations.iter().map(|(operation, replica)| target.send(replica, *operation))).await;
        let mut observations = Vec::new();
        for ((operation, replica), response) in operations.into_iter().zip(responses) {
            let outcome = Outcome::from_response(operation, &response);
            if let Outcome::Put { generation, .. } | Outcome::Found { generation, .. } = outcome {
                let serial = &response["status"]["serial"];
                let first = serials.entry((response["name"].str().to_owned(), generation)).or_insert(serial.clone());
                assert_eq!(first, serial, "seed {seed}: two certificates have the same generation");
            }
            observations.push(Observation { operation, now: replica.now(), outcome });
        }
        let before = std::mem::take(&mut states);
        before.iter().for_each(|state| state.find_linearizations(&observations, &mut states));
        assert!(
            !states.is_empty(),
            "seed {seed}, round {round}: no sequential order produces {observations:#?} after {before:?}"
        );
        let elapsed = rng.i64(0..90 * 60);
        replicas.iter().for_each(|replica| replica.advance_clock(elapsed));
    }

    for (index, name) in NAMES.into_iter().enumerate() {
        let history = replicas[0].list_items(format!("{}/{name}/history", target.collection)).await;
        let stored: Vec<_> = history
            .array()
            .iter()
            .rev()
            .map(|item| (item["not_after"].unix_time(), item["revocation"].is_object()))
            .collect();
        states.retain(|state| {
            state.histories[index].generations.iter().map(|item| (item.not_after, item.revoked)).eq(stored.clone())
        });
        assert!(!states.is_empty(), "seed {seed}: the history of `{name}` differs from the model");
        for (generation, item) in (1..).zip(history.array().iter().rev()) {
            assert_eq!(serials[&(name.to_owned(), generation)], item["serial"]);
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn replicas_with_skewed_clocks_match_sequential_model() {
    for seed in 0..2 * effort_multiplier() {
        check_linearizability(seed as u64).await;
    }
}
