//! Generates random abstract specs, and random equivalent representations of each.

use fastrand::Rng;

use crate::support::*;

/// One part of a spec that can vary independently of the others.
pub struct Dimension {
    /// A change appears in the diff under one of these fields.
    pub fields: &'static [&'static str],
    /// True if a change requires a new certificate.
    pub requires_reissue: bool,
    pub domain: Domain,
}

pub enum Domain {
    /// A list of distinct values. Each is a list of equivalent representations, and each representation is an object to
    /// merge into the spec.
    OneOf(Value),
    /// A field that contains a non-empty subset of these members. Each member is a list of equivalent representations.
    SetOf(&'static str, Value),
    /// Any subset of these attributes, in encoding order. Each has the representations of its type and of its value.
    Subject(Value),
}

/// A spec independent of its representation. One number per dimension: an index for `OneOf`, otherwise a bitmask of
/// members.
pub type AbstractSpec = Vec<usize>;

pub struct Generator {
    pub rng: Rng,
    pub dimensions: Vec<Dimension>,
}

impl Generator {
    pub fn generate_abstract_spec(&mut self) -> AbstractSpec {
        self.dimensions.iter().map(|dimension| self.rng.usize(dimension.domain.value_range())).collect()
    }

    /// Sets `dimension` to a different random value.
    pub fn change_dimension(&mut self, abstract_spec: &mut AbstractSpec, dimension: usize) {
        let others = self.dimensions[dimension].domain.value_range().filter(|other| *other != abstract_spec[dimension]);
        abstract_spec[dimension] = self.rng.choice(others.collect::<Vec<_>>()).unwrap();
    }

    pub fn render_spec(&mut self, abstract_spec: &AbstractSpec) -> Value {
        let parts = self
            .dimensions
            .iter()
            .zip(abstract_spec)
            .map(|(dimension, value_index)| dimension.domain.render_spec(*value_index, &mut self.rng));
        parts.fold(json!({}), |spec, part| merge(&spec, part))
    }

    /// Serializes `value` as JSON with random member order and whitespace.
    pub fn serialize_shuffled(&mut self, value: &Value) -> String {
        let Value::Object(object) = value else { return value.to_string() };
        let mut members: Vec<String> =
            object.iter().map(|(key, value)| format!("{}:{}", json!(key), self.serialize_shuffled(value))).collect();
        self.rng.shuffle(&mut members);
        format!("{{{}}}", members.join(self.rng.choice([",", ", ", ",\r\n\t"]).unwrap()))
    }
}

impl Domain {
    fn value_range(&self) -> std::ops::Range<usize> {
        match self {
            Self::OneOf(values) => 0..values.array().len(),
            Self::SetOf(_, members) => 1..1 << members.array().len(),
            Self::Subject(attributes) => 0..1 << attributes.array().len(),
        }
    }

    fn render_spec(&self, value_index: usize, rng: &mut Rng) -> Value {
        match self {
            Self::OneOf(values) => choose_element(&values[value_index], rng).clone(),
            Self::SetOf(field, members) => {
                let mut set = Vec::new();
                for representations in select_members(members, value_index) {
                    let repeats = rng.choice([1, 1, 1, 2]).unwrap();
                    set.extend((0..repeats).map(|_| choose_element(representations, rng)));
                }
                rng.shuffle(&mut set);
                json!({*field: set})
            }
            Self::Subject(attributes) => {
                let pairs: Vec<(&str, &str)> = select_members(attributes, value_index)
                    .map(|attribute| {
                        (choose_element(&attribute[0], rng).str(), choose_element(&attribute[1], rng).str())
                    })
                    .collect();
                let formatted = pairs.iter().map(|(key, value)| format!("{key}={}", value.trim()));
                match rng.u8(..4) {
                    0 => json!({"subject_dn": formatted.rev().collect::<Vec<_>>().join(",")}),
                    1 => json!({"subject_dn": formatted.map(|pair| format!("/{pair}")).collect::<String>()}),
                    _ => json!({"subject": Value::from_iter(pairs)}),
                }
            }
        }
    }
}

fn choose_element<'a>(list: &'a Value, rng: &mut Rng) -> &'a Value {
    rng.choice(list.array()).unwrap()
}

fn select_members(members: &Value, bits: usize) -> impl Iterator<Item = &Value> {
    members.array().iter().enumerate().filter(move |(bit, _)| bits >> bit & 1 == 1).map(|(_, member)| member)
}
