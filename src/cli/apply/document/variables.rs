//! Expands `${hostname}` and `${env:NAME}`. Expansion happens after parsing, so a value cannot inject YAML structure.

use std::env;

use serde_json::{Map, Value};

use crate::{cli::client::ResourceKind, spec::FieldErrors};

pub struct Variables {
    pub hostname: String,
}

/// How `${hostname}` is handled in a part of the document.
#[derive(Clone, Copy, PartialEq)]
enum HostnameMode {
    Expand,
    /// Policies and grants use the same syntax for a caller's claims, and `hostname` is a common claim.
    KeepAsClaim,
}

#[derive(Debug, thiserror::Error)]
#[error("needs the environment variable `{name}`, which is unset, empty or not UTF-8")]
struct MissingVariableError {
    name: String,
}

impl Variables {
    pub(super) fn expand_document(&self, root: &mut Map<String, Value>, errors: &FieldErrors) {
        for (section_key, section) in root {
            let Some(entries) = section.as_object_mut() else { continue };
            let uses_claims =
                [ResourceKind::Policy, ResourceKind::Provisioner].iter().any(|kind| kind.document_key() == section_key);
            self.expand_map_keys(entries, section_key, HostnameMode::Expand, errors);
            for (name, body) in entries {
                for (key, value) in body.as_object_mut().into_iter().flatten() {
                    let mode =
                        if uses_claims && key == "spec" { HostnameMode::KeepAsClaim } else { HostnameMode::Expand };
                    self.expand_value(value, &format!("{section_key}.{name}.{key}"), mode, errors);
                }
            }
        }
    }

    /// Returns `key` as it appears in the field path of an error.
    pub(super) fn expand_key(&self, key: &str) -> String {
        self.expand_text(key, HostnameMode::Expand).unwrap_or_else(|_| key.into())
    }

    fn expand_value(&self, value: &mut Value, field: &str, mode: HostnameMode, errors: &FieldErrors) {
        match value {
            Value::String(text) if text.contains("${") => match self.expand_text(text, mode) {
                Ok(expanded) => *text = expanded,
                Err(error) => errors.add(field, error),
            },
            Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| {
                self.expand_value(item, &format!("{field}[{index}]"), mode, errors);
            }),
            Value::Object(map) => {
                self.expand_map_keys(map, field, mode, errors);
                map.iter_mut().for_each(|(key, item)| self.expand_value(item, &format!("{field}.{key}"), mode, errors));
            }
            _ => {}
        }
    }

    fn expand_map_keys(&self, map: &mut Map<String, Value>, field: &str, mode: HostnameMode, errors: &FieldErrors) {
        let templates: Vec<String> = map.keys().filter(|key| key.contains("${")).cloned().collect();
        let removed_entries: Vec<_> = templates.iter().filter_map(|key| map.remove_entry(key)).collect();
        for (template, value) in removed_entries {
            match self.expand_text(&template, mode) {
                Ok(key) if map.contains_key(&key) => {
                    errors.add(format!("{field}.{key}"), format!("is given twice, once as `{template}`"));
                }
                Ok(key) => drop(map.insert(key, value)),
                Err(error) => errors.add(format!("{field}.{template}"), error),
            }
        }
    }

    /// Leaves any other `${…}` for the server or a shell to expand. `$${…}` escapes a supported variable.
    fn expand_text(&self, text: &str, mode: HostnameMode) -> Result<String, MissingVariableError> {
        let mut segments = text.split("${");
        let mut previous_segment = segments.next().unwrap_or_default();
        let mut expanded = previous_segment.to_owned();
        for segment in segments {
            let variable = segment
                .split_once('}')
                .filter(|(name, _)| name.starts_with("env:") || (*name == "hostname" && mode == HostnameMode::Expand));
            match variable {
                None => expanded.extend(["${", segment]),
                Some(_) if previous_segment.ends_with('$') => expanded.extend(["{", segment]),
                Some((name, suffix)) => expanded.extend([self.get_value(name)?.as_str(), suffix]),
            }
            previous_segment = segment;
        }
        Ok(expanded)
    }

    fn get_value(&self, variable: &str) -> Result<String, MissingVariableError> {
        let Some(name) = variable.strip_prefix("env:") else { return Ok(self.hostname.clone()) };
        env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(|| MissingVariableError { name: name.into() })
    }
}
