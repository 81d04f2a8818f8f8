//! The checked-in OpenAPI file.

use serde_json::Value;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/openapi.json");

fn generate_document() -> String {
    steadycert::api::openapi().to_pretty_json().unwrap() + "\n"
}

#[test]
fn checked_in_file_matches_generated_document() {
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(FILE, generate_document()).unwrap();
    }
    let checked_in = std::fs::read_to_string(FILE).unwrap().replace("\r\n", "\n");
    assert!(
        checked_in == generate_document(),
        "openapi.json is stale: run `UPDATE_OPENAPI=1 cargo test --test api openapi`"
    );
}

#[test]
fn every_body_and_operation_has_example() {
    let document: Value = serde_json::from_str(&generate_document()).unwrap();
    let values =
        |object: &Value| object.as_object().into_iter().flat_map(|map| map.values().cloned()).collect::<Vec<_>>();
    for operation in values(&document["paths"]).iter().flat_map(values) {
        let id = &operation["operationId"];
        let bodies = [&operation["requestBody"], &operation["responses"]["200"], &operation["responses"]["201"]];
        let media: Vec<_> = bodies.iter().flat_map(|body| values(&body["content"])).collect();
        assert!(media.iter().all(|media| media.get("example").is_some()), "{id}");
        assert!(!media.is_empty() || operation["parameters"][0].get("example").is_some(), "{id}");
    }
}

#[test]
fn every_reference_resolves() {
    let text = generate_document();
    let document: Value = serde_json::from_str(&text).unwrap();
    let references: Vec<_> = text.split("\"$ref\": \"#").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert!(references.len() > 100);
    for reference in references {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
}
