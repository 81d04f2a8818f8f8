//! Splits an apply document into its sections and entries.

use std::collections::HashMap;

use serde_json::Value;

use crate::service::error::{Error, Result};
use crate::spec::{FieldError, FieldErrors, FieldReader, Name, ValidationError};

pub const MAX_APPLY_ENTRIES: usize = 10_000;
pub const MAX_APPLY_BYTES: usize = 32 << 20;

/// In dependency order.
pub const SECTION_NAMES: [&str; 6] =
    ["x509_issuers", "ssh_issuers", "policies", "provisioners", "x509_certificates", "ssh_certificates"];

pub struct Entry<'a> {
    pub name: Name,
    pub body: &'a Value,
}

pub struct ApplyDocument<'a> {
    /// In the order of [`SECTION_NAMES`].
    pub sections: [Vec<Entry<'a>>; 6],
    /// Errors outside the entries' bodies. They are reported together with the entries' errors.
    pub structure_errors: Vec<FieldError>,
}

impl<'a> ApplyDocument<'a> {
    pub fn parse(document: &'a Value) -> Result<Self> {
        let count = SECTION_NAMES.iter().filter_map(|key| document.get(key)?.as_object()).map(|map| map.len()).sum();
        if count > MAX_APPLY_ENTRIES {
            return Err(Error::TooManyEntries { count, max_count: MAX_APPLY_ENTRIES });
        }
        let mut sections = Default::default();
        let parsed = FieldErrors::collect(|errors| {
            let reader = FieldReader::open(document, "", &SECTION_NAMES, errors);
            sections = SECTION_NAMES.map(|key| {
                let section = reader.read_map(key);
                let entries = document.get(key).and_then(Value::as_object).into_iter().flatten();
                entries
                    .filter_map(|(name, body)| Some(Entry { name: section.check(name, name.parse())?, body }))
                    .collect()
            });
            Some(())
        });
        Ok(Self { sections, structure_errors: parsed.err().map(|ValidationError(errors)| errors).unwrap_or_default() })
    }
}

/// Sorts issuers by their number of ancestors in `issuers`. A cycle is rejected later, by the PUTs.
pub fn sort_parents_first<'a>(issuers: &'a [Entry<'a>]) -> Vec<&'a Entry<'a>> {
    const MAX_DEPTH: usize = 32;
    let get_parent = |entry: &Entry<'a>| entry.body.pointer("/spec/parent")?.as_str().map(str::trim);
    let parents: HashMap<&str, &str> =
        issuers.iter().filter_map(|entry| Some((entry.name.as_str(), get_parent(entry)?))).collect();
    let mut sorted: Vec<_> = issuers.iter().collect();
    sorted.sort_by_cached_key(|entry| {
        std::iter::successors(Some(entry.name.as_str()), |name| parents.get(name).copied()).take(MAX_DEPTH).count()
    });
    sorted
}
