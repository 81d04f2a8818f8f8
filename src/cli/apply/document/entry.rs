//! The entries of a document, one for each resource.

use serde_json::{Map, Value};

use super::file_spec::{FileRole, FileSpec, parse_file_specs};
use super::variables::Variables;
use crate::cli::client::ResourceKind;
use crate::service::MAX_APPLY_ENTRIES;
use crate::spec::{FieldErrors, FieldReader, KeyAlgorithm, Name, ValidationError};

/// The label that names the host which stores a certificate's private key.
pub const HOST_LABEL: &str = "steadycert.host";

/// The keys of a request body, followed by those of a response, so that a response can be pasted in unchanged.
const BODY_KEYS: [&str; 9] = ["spec", "labels", "secrets", "name", "status", "changed", "action", "reasons", "diff"];
/// The keys that are not sent to the server.
const LOCAL_KEYS: [&str; 2] = ["files", "on_change"];

pub struct Entry {
    pub kind: ResourceKind,
    pub name: Name,
    /// The body of the entry's PUT request.
    pub body: Map<String, Value>,
    pub files: Vec<FileSpec>,
    /// `spec.key.algorithm`, if the key is stored on this host.
    pub key_algorithm: Option<KeyAlgorithm>,
    /// A program and its arguments. Empty if the entry has no command.
    pub on_change: Vec<String>,
}

impl Entry {
    /// The entry's path in the document, such as `x509_certificates.web`.
    pub fn field_path(&self) -> String {
        format!("{}.{}", self.kind.document_key(), self.name)
    }

    /// The kind of issuer that signs this entry's certificate.
    pub fn issuer_kind(&self) -> ResourceKind {
        if self.kind == ResourceKind::Ssh { ResourceKind::SshIssuer } else { ResourceKind::X509Issuer }
    }

    /// Returns the issuer that the spec selects, or `None` for an import and if it depends on a policy's defaults.
    pub fn infer_issuer(&self) -> Option<Name> {
        let get_field = |key| self.body.get("spec")?.get(key).filter(|value| !value.is_null() && **value != false);
        match get_field("issuer") {
            Some(issuer) => issuer.as_str(),
            None if get_field("policy").or(get_field("import")).is_some() => None,
            // The built-in SSH issuers are named after the certificate types.
            None if self.kind == ResourceKind::Ssh => get_field("type")?.as_str(),
            None => Some("default"),
        }?
        .parse()
        .ok()
    }

    pub fn has_local_key(&self) -> bool {
        self.files.iter().any(|file| file.role == FileRole::Key)
    }

    /// Edits the object at `key` in the body. A missing value, or an empty value of any type, becomes an empty object.
    pub fn edit_body_object(&mut self, key: &str, edit: impl FnOnce(&mut Map<String, Value>)) {
        let mut object = match self.body.remove(key) {
            Some(Value::Object(object)) => object,
            _ => Map::new(),
        };
        edit(&mut object);
        self.body.insert(key.into(), object.into());
    }
}

/// Returns the entries sorted by kind, in dependency order.
pub fn parse_entries(mut document: Value, variables: &Variables) -> Result<Vec<Entry>, ValidationError> {
    let Some(root) = document.as_object_mut() else {
        let message = "a document is a map with keys such as `x509_certificates`; this input is not a map";
        return Err(ValidationError::for_field("", message));
    };
    // `x-` keys only define YAML anchors, which the parser has already expanded.
    root.retain(|key, _| !key.starts_with("x-"));
    let entry_count: usize = root.values().filter_map(Value::as_object).map(Map::len).sum();
    if entry_count > MAX_APPLY_ENTRIES {
        let message = format!("has {entry_count} entries, over the limit of {MAX_APPLY_ENTRIES}: split it");
        return Err(ValidationError::for_field("", message));
    }
    if root.contains_key(ResourceKind::Token.document_key()) {
        let message = "cannot be applied, because a token's secret is returned only once: use PUT /v1/tokens/NAME";
        return Err(ValidationError::for_field("tokens", message));
    }
    FieldErrors::collect(|errors| {
        variables.expand_document(root, errors);
        Some(())
    })?;
    FieldErrors::collect(|errors| {
        let root =
            FieldReader::open(&document, "", &ResourceKind::DOCUMENT_KINDS.map(ResourceKind::document_key), errors);
        let mut entries = Vec::with_capacity(entry_count);
        for kind in ResourceKind::DOCUMENT_KINDS {
            let section = root.read_map(kind.document_key());
            entries.extend(section.keys().filter_map(|name| parse_entry(kind, name, &section)));
        }
        Some(entries)
    })
}

fn parse_entry(kind: ResourceKind, name: &str, section: &FieldReader) -> Option<Entry> {
    let fields = section.read_object(name, &[&BODY_KEYS[..], &LOCAL_KEYS].concat());
    let body = BODY_KEYS.iter().filter_map(|key| Some((key.to_string(), fields.get_raw(key)?.clone()))).collect();
    let name = section.check(name, name.parse())?;
    let mut entry = Entry { kind, name, body, files: Vec::new(), key_algorithm: None, on_change: Vec::new() };
    if !kind.is_certificate() {
        LOCAL_KEYS
            .iter()
            .filter(|key| fields.has(key))
            .for_each(|key| fields.add_error(key, "is for certificates only"));
        return Some(entry);
    }
    let spec = fields.read_map("spec");
    let labels = fields.read_map("labels");
    if labels.get_raw(HOST_LABEL).is_some() {
        labels.add_error(HOST_LABEL, "is set by apply: remove it, and use --hostname to change its value");
    }
    entry.files = parse_file_specs(kind, &fields);
    entry.on_change = parse_on_change(&fields);
    if entry.has_local_key() {
        entry.key_algorithm = parse_local_key_algorithm(&spec);
        entry.edit_body_object("spec", |spec| drop(spec.remove("key")));
    }
    Some(entry)
}

/// With `files.key`, `spec.key` describes the key on this host, and the server receives only its public key.
fn parse_local_key_algorithm(spec: &FieldReader) -> Option<KeyAlgorithm> {
    for field in ["public_key", "csr", "import"] {
        if spec.get(field).is_some_and(|value| value != false) {
            spec.add_error(
                field,
                "cannot be combined with `files.key`, which is the key to certify: remove one of them",
            );
        }
    }
    let key = spec.read_object("key", &["algorithm", "reuse"]);
    if key.read_bool("reuse") == Some(false) {
        let message =
            "cannot be false with `files.key`, which is never overwritten: remove the file to generate a new key";
        key.add_error("reuse", message);
    }
    key.parse("algorithm")
}

fn parse_on_change(entry: &FieldReader) -> Vec<String> {
    let Some(command) = entry.get("on_change") else { return Vec::new() };
    if !entry.has("files") {
        entry.add_error("on_change", "runs only after a file changes, but there are no `files`");
    }
    let Some(arguments) = command.as_array() else {
        entry.add_error("on_change", "must be a list, such as [systemctl, reload, nginx] or [sh, -c, \"a && b\"]");
        return Vec::new();
    };
    let arguments = arguments.iter().enumerate().filter_map(|(index, argument)| {
        let argument = argument.as_str().map(String::from).ok_or("must be a string: put it in quotes");
        entry.check(&format!("on_change[{index}]"), argument)
    });
    arguments.collect()
}
