//! The `defaults` of a policy: a partial certificate spec whose strings may contain `${claim}` placeholders.

mod context;
mod normalize;
mod template;

pub use template::{Defaults, DefaultsTemplate};
