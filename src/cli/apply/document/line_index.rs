//! Maps the field path of a validation error, local or from the server, to a line number in the document.

use std::{collections::HashMap, fmt};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::variables::Variables;

pub struct LineIndex(HashMap<String, u64>);

/// The structure of a document with source locations, but without scalar values.
pub enum Node {
    Scalar,
    Sequence(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Node)>),
}

impl LineIndex {
    pub fn new(root: &Node, variables: &Variables) -> Self {
        let mut index = Self(HashMap::new());
        index.add_children("", root, variables);
        index
    }

    /// If `field` is not in the document, returns the line of its nearest ancestor that is.
    pub fn find_line(&self, field: &str) -> Option<u64> {
        let ancestors = field.rmatch_indices(['.', '[']).filter_map(|(end, _)| field.get(..end));
        [field].into_iter().chain(ancestors).find_map(|field| self.0.get(field).copied())
    }

    fn add_children(&mut self, field: &str, node: &Node, variables: &Variables) {
        let mut add_child = |child_field: String, line: u64, child: &Node| {
            self.add_children(&child_field, child, variables);
            self.0.insert(child_field, line);
        };
        match node {
            Node::Scalar => {}
            Node::Sequence(items) => {
                for (index, item) in items.iter().enumerate() {
                    add_child(format!("{field}[{index}]"), item.defined.line(), &item.value);
                }
            }
            Node::Map(entries) => {
                let separator = if field.is_empty() { "" } else { "." };
                for (key, value) in entries {
                    add_child(
                        format!("{field}{separator}{}", variables.expand_key(&key.value)),
                        key.defined.line(),
                        value,
                    );
                }
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit_scalars {
    ($($visit:ident($($type:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<Node, E> {
            Ok(Node::Scalar)
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose()).collect::<Result<_, _>>().map(Node::Sequence)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| access.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
