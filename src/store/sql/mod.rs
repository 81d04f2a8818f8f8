//! Statements, values and result rows that work on both SQLite and Postgres.

mod row;
mod statement;
mod value;

pub use row::Row;
pub(super) use statement::sql;
pub use statement::{Bind, MAX_ROWS, Sql, any_of, build_bulk_statements};
pub(super) use value::values;
pub use value::{NEVER, Value, encode_expiry, get_prefix_upper_bound};
