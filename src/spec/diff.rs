//! The differences between two normalized specs and their labels. They are for display; no decision depends on them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::raw_spec::Labels;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub field: String,
    pub before: Value,
    pub after: Value,
}

/// One side of a diff.
pub struct DiffInput<'a, S> {
    /// The normalized spec, in the form that responses show.
    pub spec: S,
    pub labels: &'a Labels,
}

pub fn diff(before: DiffInput<impl Serialize>, after: DiffInput<impl Serialize>) -> Vec<Change> {
    let (mut before, mut after) = (before.flatten(), after.flatten());
    let fields: BTreeSet<String> = before.keys().chain(after.keys()).cloned().collect();
    let changes = fields.into_iter().map(|field| Change {
        before: before.remove(&field).unwrap_or_default(),
        after: after.remove(&field).unwrap_or_default(),
        field,
    });
    changes.filter(|change| change.before != change.after).collect()
}

impl<S: Serialize> DiffInput<'_, S> {
    /// Returns every value that is not an object, keyed by its dotted path.
    fn flatten(self) -> BTreeMap<String, Value> {
        let labels = self.labels.iter();
        let mut leaves = labels.map(|(key, value)| (format!("labels.{key}"), value.as_str().into())).collect();
        collect_leaves(String::new(), serde_json::to_value(self.spec).unwrap_or_default(), &mut leaves);
        leaves
    }
}

fn collect_leaves(path: String, value: Value, leaves: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(map) => map.into_iter().for_each(|(key, value)| {
            collect_leaves(if path.is_empty() { key } else { format!("{path}.{key}") }, value, leaves);
        }),
        leaf => drop(leaves.insert(path, leaf)),
    }
}
