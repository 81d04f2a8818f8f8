//! Terminal and JSON output. Text from a server or a file is escaped, so that it cannot inject control sequences.

use std::io::{self, Write};

use console::{Alignment, StyledObject, measure_text_width, pad_str, style};
use serde::Serialize;
use serde_json::Value;

/// Escapes the control characters and the bidirectional formatting characters in `raw`.
pub fn escape_text(raw: &str) -> String {
    let mut escaped = String::with_capacity(raw.len());
    raw.chars().for_each(|c| if needs_escaping(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) });
    escaped
}

/// Formats a JSON value on one line, without quotes or array brackets.
pub fn format_value(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(raw) => escape_text(raw),
        Value::Array(items) if items.is_empty() => "-".into(),
        Value::Array(items) => items.iter().map(format_value).collect::<Vec<_>>().join(", "),
        other => escape_text(&other.to_string()),
    }
}

pub struct FlatField<'a> {
    /// The dotted path, escaped for a terminal.
    pub path: String,
    pub value: &'a Value,
}

/// Returns every non-empty value in `value` that is not an object. Each path starts with `prefix`.
pub fn flatten_json<'a>(prefix: &str, value: &'a Value) -> Vec<FlatField<'a>> {
    let separator = if prefix.is_empty() { "" } else { "." };
    match value {
        Value::Object(map) => {
            map.iter().flat_map(|(key, value)| flatten_json(&[prefix, separator, key].concat(), value)).collect()
        }
        Value::Null => Vec::new(),
        _ if value == "" || value.as_array().is_some_and(Vec::is_empty) => Vec::new(),
        _ => vec![FlatField { path: escape_text(prefix), value }],
    }
}

pub fn format_state(state: &Value) -> StyledObject<String> {
    let styled = style(format_value(state));
    match state.as_str() {
        Some("valid") => styled.green(),
        Some("renewal_due" | "pending") => styled.yellow(),
        Some("expired" | "revoked") => styled.red(),
        _ => styled,
    }
}

/// Aligns `rows` in columns. The cells must already be escaped.
pub fn format_table(rows: &[Vec<String>]) -> String {
    let column_count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let get_width =
        |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| measure_text_width(cell)).max();
    let widths: Vec<usize> = (0..column_count.saturating_sub(1)).filter_map(get_width).chain([0]).collect();
    let format_row = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ") + "\n"
    };
    rows.iter().map(format_row).collect()
}

/// Ignores a broken pipe, which occurs when a reader such as `head` exits early.
pub fn print_stdout(text: &str) -> io::Result<()> {
    match io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Prints `value` as one line of JSON.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut line = String::new();
    // serde_json escapes only controls below U+0020. Others occur only in strings, where `\uXXXX` is equivalent.
    for c in serde_json::to_string(value)?.chars() {
        if needs_escaping(c) { line += &format!("\\u{:04x}", u32::from(c)) } else { line.push(c) }
    }
    print_stdout(&(line + "\n"))
}

/// Prints a line to standard error. A write error is ignored, because it cannot be reported anywhere.
pub fn print_stderr(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

fn needs_escaping(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
