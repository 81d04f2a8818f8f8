//! Builds a statement once and renders it for either database.

use std::fmt::Write;

use sqlx::Arguments;
use sqlx::postgres::PgArguments;
use sqlx::sqlite::SqliteArguments;

use super::value::Value;
use crate::store::error::Result;

/// Builds a [`Sql`] from text with `?` placeholders and one value for each.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::store::sql::Sql::new($text, [$($crate::store::sql::Bind::from($value)),*])
    };
}

pub(in crate::store) use sql;

/// The maximum number of rows or list entries in one statement. SQLite accepts at most 32,766 parameters.
pub const MAX_ROWS: usize = 1024;

/// SQL text and its bound values. The text is built from `'static` strings, so user input can only be a bound value.
#[derive(Clone, Default)]
pub struct Sql {
    text: String,
    binds: Vec<Bind>,
}

/// What a `?` placeholder expands to.
#[derive(Clone)]
pub enum Bind {
    Value(Value),
    /// A membership test that follows a column, as in `name ?`.
    AnyOf(Vec<Value>),
    /// A `SELECT` that returns these rows. Their first column must not be null.
    Rows(Vec<Vec<Value>>),
    /// An index hint that follows a table, as in `certificates ?`. SQLite has no statistics to choose an index with.
    Index(&'static str),
}

pub struct RenderedSql<A> {
    pub text: String,
    pub arguments: A,
}

type EncodeResult = Result<(), sqlx::error::BoxDynError>;

impl Sql {
    pub fn new(text: &'static str, binds: impl IntoIterator<Item = Bind>) -> Self {
        Self { text: text.into(), binds: binds.into_iter().collect() }
    }

    pub fn push(mut self, text: &'static str) -> Self {
        self.text.push_str(text);
        self
    }

    pub fn append(mut self, fragment: Sql) -> Self {
        self.text.push_str(&fragment.text);
        self.binds.extend(fragment.binds);
        self
    }

    /// Appends table or column names, quoted and separated by commas.
    pub fn push_identifiers<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let quoted: Vec<_> = names.into_iter().map(|name| format!("\"{}\"", name.replace('"', "\"\""))).collect();
        self.text.push_str(&quoted.join(", "));
        self
    }

    pub fn count_values(&self) -> usize {
        let count_bind_values = |bind: &Bind| match bind {
            Bind::Index(_) => 0,
            Bind::Value(_) => 1,
            Bind::AnyOf(values) => values.len(),
            Bind::Rows(rows) => rows.iter().map(Vec::len).sum(),
        };
        self.binds.iter().map(count_bind_values).sum()
    }

    /// Pads lists with nulls to a power of two, so that a few prepared statements serve every length.
    pub fn render_for_sqlite(self) -> Result<RenderedSql<SqliteArguments>> {
        let mut arguments = SqliteArguments::default();
        let join_placeholders = |count: usize| ["?", &",?".repeat(count.saturating_sub(1))].concat();
        let text = self.expand_placeholders(|text, bind| {
            let (values, padded_length) = match bind {
                Bind::Index(name) => return Ok(write!(text, "INDEXED BY {name}")?),
                Bind::Value(value) => {
                    // SQLite replans a statement for each value of a bare integer parameter in a limit or comparison.
                    text.push_str(if matches!(value, Value::Int(_)) { "+?" } else { "?" });
                    return add_sqlite_value(&mut arguments, value);
                }
                Bind::AnyOf(values) => {
                    let padded_length = values.len().next_power_of_two();
                    text.extend(["IN (", &join_placeholders(padded_length), ")"]);
                    (values, padded_length)
                }
                Bind::Rows(rows) => {
                    let (column_count, row_count) = (rows.first().map_or(1, Vec::len), rows.len().next_power_of_two());
                    let tuples = vec![join_placeholders(column_count); row_count].join("),(");
                    text.extend(["SELECT * FROM (VALUES (", &tuples, ")) WHERE column1 IS NOT NULL"]);
                    (rows.into_iter().flatten().collect(), column_count * row_count)
                }
            };
            let mut padded_values = values.into_iter().chain(std::iter::repeat(Value::Int(None))).take(padded_length);
            padded_values.try_for_each(|value| add_sqlite_value(&mut arguments, value))
        })?;
        Ok(RenderedSql { text, arguments })
    }

    /// Binds lists as arrays, so that one prepared statement serves every length.
    pub fn render_for_postgres(self) -> Result<RenderedSql<PgArguments>> {
        let mut arguments = PgArguments::default();
        let text = self.expand_placeholders(|text, bind| {
            let position = arguments.len() + 1;
            match bind {
                Bind::Index(_) => Ok(()),
                Bind::Value(value) => {
                    write!(text, "${position}")?;
                    match value {
                        Value::Int(value) => arguments.add(value),
                        Value::Text(value) => arguments.add(value),
                        Value::Blob(value) => arguments.add(value),
                    }
                }
                Bind::AnyOf(values) if values.is_empty() => Ok(write!(text, "IN (NULL)")?),
                Bind::AnyOf(values) => {
                    write!(text, "= ANY(${position})")?;
                    add_postgres_array(&mut arguments, values.iter())
                }
                Bind::Rows(rows) => {
                    let mut columns = 0..rows.first().map_or(0, Vec::len);
                    let placeholders: Vec<_> = columns.clone().map(|index| format!("${}", position + index)).collect();
                    write!(text, "SELECT * FROM unnest({})", placeholders.join(","))?;
                    columns.try_for_each(|index| {
                        add_postgres_array(&mut arguments, rows.iter().filter_map(|row| row.get(index)))
                    })
                }
            }
        })?;
        Ok(RenderedSql { text, arguments })
    }

    /// Checks the number of values, because SQLite would bind a missing one as null.
    fn expand_placeholders(self, mut expand: impl FnMut(&mut String, Bind) -> EncodeResult) -> Result<String> {
        if self.text.matches('?').count() != self.binds.len() {
            return Err(sqlx::Error::Encode(format!("wrong number of values for: {}", self.text).into()).into());
        }
        let mut text = String::with_capacity(self.text.len() * 2);
        let mut binds = self.binds.into_iter();
        for segment in self.text.split('?') {
            text.push_str(segment);
            if let Some(bind) = binds.next() {
                expand(&mut text, bind).map_err(sqlx::Error::Encode)?;
            }
        }
        Ok(text)
    }
}

fn add_sqlite_value(arguments: &mut SqliteArguments, value: Value) -> EncodeResult {
    match value {
        Value::Int(value) => arguments.add(value),
        Value::Text(value) => arguments.add(value),
        Value::Blob(value) => arguments.add(value),
    }
}

fn add_postgres_array<'a>(arguments: &mut PgArguments, column: impl Iterator<Item = &'a Value>) -> EncodeResult {
    let (mut ints, mut texts, mut blobs) = (Vec::new(), Vec::new(), Vec::new());
    column.for_each(|value| match value {
        Value::Int(value) => ints.push(*value),
        Value::Text(value) => texts.push(value.as_deref()),
        Value::Blob(value) => blobs.push(value.as_deref()),
    });
    match (ints.is_empty(), texts.is_empty(), blobs.is_empty()) {
        (_, true, true) => arguments.add(ints),
        (true, _, true) => arguments.add(texts),
        (true, true, _) => arguments.add(blobs),
        _ => Err("a column has values of several types".into()),
    }
}

pub fn any_of<T: Into<Value>>(values: impl IntoIterator<Item = T>) -> Bind {
    Bind::AnyOf(values.into_iter().map(Into::into).collect())
}

/// Returns one statement per [`MAX_ROWS`] rows, or none if `rows` is empty. The `?` in `text` expands to the rows.
pub fn build_bulk_statements(text: &'static str, rows: impl IntoIterator<Item = Vec<Value>>) -> Vec<Sql> {
    let mut rows = rows.into_iter();
    let chunks = std::iter::from_fn(|| Some(rows.by_ref().take(MAX_ROWS).collect::<Vec<_>>()));
    chunks.take_while(|chunk| !chunk.is_empty()).map(|chunk| sql!(text, Bind::Rows(chunk))).collect()
}

impl<T: Into<Value>> From<T> for Bind {
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}
