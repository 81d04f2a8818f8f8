//! Idempotence properties, checked on random specs of each kind. Seeds are fixed, so failures are reproducible.

mod dimensions;
mod generator;

use generator::{AbstractSpec, Generator};

use crate::support::*;

struct CreatedCertificate {
    path: String,
    abstract_spec: AbstractSpec,
    response: Response,
}

#[tokio::test]
async fn normalization_is_idempotent() {
    let server = Server::start().await;
    for (collection, mut generator) in build_generators(1) {
        for _ in 0..40 {
            let CreatedCertificate { path, response: first, .. } =
                create_random(&server, collection, &mut generator).await;
            let repeated = server
                .put_spec(&path, to_normalized_spec(&first))
                .await
                .assert_action("unchanged")
                .assert_same_certificate(&first);
            assert_eq!(repeated["status"]["normalized"], first["status"]["normalized"]);
        }
    }
}

#[tokio::test]
async fn equivalent_representation_is_unchanged() {
    let server = Server::start().await;
    for (collection, mut generator) in build_generators(2) {
        for _ in 0..25 {
            let CreatedCertificate { path, abstract_spec, response: first } =
                create_random(&server, collection, &mut generator).await;
            for _ in 0..4 {
                let body = json!({"spec": generator.render_spec(&abstract_spec)});
                let repeated = server
                    .request("PUT", &path)
                    .body(generator.serialize_shuffled(&body))
                    .await
                    .assert_action("unchanged")
                    .assert_same_certificate(&first);
                assert_eq!((&repeated["diff"], &repeated["reasons"]), (&json!([]), &json!([])));
                assert_eq!(server.get(&path).await["spec"], body["spec"]);
            }
        }
    }
}

#[tokio::test]
async fn semantic_change_is_applied_and_reported_in_diff() {
    let server = Server::start().await;
    for (collection, mut generator) in build_generators(3) {
        for _ in 0..12 {
            let CreatedCertificate { path, mut abstract_spec, response: mut previous } =
                create_random(&server, collection, &mut generator).await;
            for dimension in 0..abstract_spec.len() {
                generator.change_dimension(&mut abstract_spec, dimension);
                let response = server.put_spec(&path, generator.render_spec(&abstract_spec)).await;
                let dimension = &generator.dimensions[dimension];
                previous = if dimension.requires_reissue {
                    assert_ne!(response["status"]["certificate"], previous["status"]["certificate"]);
                    let response = response.assert_action("reissued");
                    assert!(response["reasons"].strings().contains(&"spec_changed"), "{response:?}");
                    response
                } else {
                    response.assert_action("updated").assert_same_certificate(&previous)
                };
                let matches_dimension = |field: &&str| dimension.fields.iter().any(|prefix| field.starts_with(prefix));
                assert!(
                    previous.diff_fields().iter().any(matches_dimension),
                    "no {:?} in the diff: {previous:?}",
                    dimension.fields
                );
            }
        }
    }
}

#[tokio::test]
async fn dry_run_predicts_real_request() {
    let server = InProcessServer::start().await;
    run_random_walk(&server, 4, async |path, body, reissue| {
        let before = server.get(path).await;
        let plan = server.put(format!("{path}?reissue={reissue}&dry_run=true"), body).await;
        assert_eq!(server.get(path).await.bytes, before.bytes);
        let applied = server.put(format!("{path}?reissue={reissue}"), body).await;
        assert_eq!(plan.status, if applied.status == 201 { 200 } else { applied.status }, "{plan:?}\n{applied:?}");
        for key in ["changed", "action", "reasons", "diff", "code"] {
            assert_eq!(plan[key], applied[key], "{plan:?}\n{applied:?}");
        }
        applied
    })
    .await;
}

#[tokio::test]
async fn immediately_repeated_put_is_unchanged() {
    let server = InProcessServer::start().await;
    run_random_walk(&server, 5, async |path, body, reissue| {
        let first = server.put(format!("{path}?reissue={reissue}"), body).await;
        if first.status < 300 {
            server.put(path, body).await.assert_action("unchanged").assert_same_certificate(&first);
        }
        first
    })
    .await;
}

/// Returns a test case for each certificate kind: its collection and a spec generator.
fn build_generators(seed: u64) -> [(&'static str, Generator); 3] {
    [
        (X509, dimensions::x509_dimensions()),
        (SSH, dimensions::ssh_user_dimensions()),
        (SSH, dimensions::ssh_host_dimensions()),
    ]
    .map(|(collection, dimensions)| (collection, Generator { rng: fastrand::Rng::with_seed(seed), dimensions }))
}

async fn create_random(server: &Client, collection: &str, generator: &mut Generator) -> CreatedCertificate {
    let (path, abstract_spec) = (format!("{collection}/{}", fastrand::u64(..)), generator.generate_abstract_spec());
    let response = server.put_spec(&path, generator.render_spec(&abstract_spec)).await.assert_action("created");
    CreatedCertificate { path, abstract_spec, response }
}

/// Calls `put` on names whose spec, labels and age change randomly, and asserts that every outcome occurred.
async fn run_random_walk(server: &InProcessServer, seed: u64, put: impl AsyncFn(&str, &Value, &str) -> Response) {
    let (start, mut seen_outcomes) = (server.now(), std::collections::BTreeSet::new());
    for (kind, (collection, mut generator)) in build_generators(seed).into_iter().enumerate() {
        for name in 0..10 {
            server.set_time(start);
            let (path, mut abstract_spec, mut team) =
                (format!("{collection}/{kind}-{name}"), generator.generate_abstract_spec(), 0);
            for _ in 0..10 {
                for _ in 0..generator.rng.choice([0, 0, 1, 3]).unwrap() {
                    let dimension = generator.rng.usize(..abstract_spec.len());
                    generator.change_dimension(&mut abstract_spec, dimension);
                }
                team += generator.rng.choice([0, 0, 1]).unwrap();
                server
                    .advance_clock(generator.rng.choice([0, 0, 1, 13 * HOUR, 28 * HOUR, 25 * DAY, 70 * DAY]).unwrap());
                let body = json!({"spec": generator.render_spec(&abstract_spec), "labels": {"team": team.to_string()}});
                let response =
                    put(&path, &body, generator.rng.choice(["auto", "auto", "auto", "always", "fail"]).unwrap()).await;
                assert!(response.status < 500, "{response:?}");
                let outcomes = response["reasons"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .chain([&response["action"], &response["code"]]);
                seen_outcomes.extend(outcomes.filter_map(Value::as_str).map(str::to_owned));
            }
        }
    }
    for outcome in
        "created unchanged updated reissued spec_changed renewal_due expired forced reissue_refused".split(' ')
    {
        assert!(seen_outcomes.contains(outcome), "{outcome} never occurred; saw only {seen_outcomes:?}");
    }
}

/// Converts `status.normalized` to a spec. It contains only the public key's fingerprint, so the key is copied from the
/// original spec.
fn to_normalized_spec(response: &Value) -> Value {
    let mut spec = response["status"]["normalized"].as_object().unwrap().clone();
    if spec.remove("public_key").is_some() {
        spec.extend(
            ["public_key", "csr"].into_iter().filter_map(|key| Some((key.into(), response["spec"].get(key)?.clone()))),
        );
    }
    if let Some(subject) = spec.remove("subject") {
        spec.insert("subject_dn".into(), subject);
    }
    if let Some(critical) = spec.remove("critical_options") {
        let mut options = if spec["type"] == "user" { vec!["clear".to_owned()] } else { Vec::new() };
        for (prefix, map) in [("critical", critical), ("extension", spec.remove("extensions").unwrap())] {
            options.extend(map.as_object().unwrap().iter().map(|(name, value)| match value.str() {
                "" => format!("{prefix}:{name}"),
                value => format!("{prefix}:{name}={value}"),
            }));
        }
        spec.insert("options".into(), json!(options));
    }
    spec.into()
}
