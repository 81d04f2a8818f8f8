//! Reads a document from a file or a pipe. The YAML parser also handles JSON, which is a subset of YAML.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_saphyr::UserMessageFormatter;

use super::entry::{Entry, parse_entries};
use super::line_index::LineIndex;
use super::variables::Variables;
use crate::cli::client::{FieldProblem, Problem};
use crate::service::MAX_APPLY_BYTES;

/// Enough for `MAX_APPLY_ENTRIES` entries built from aliases, but far below the exponential growth of nested aliases.
const MAX_YAML_NODES: usize = 4_000_000;

pub struct DocumentSource {
    path: PathBuf,
    variables: Variables,
    bytes: Vec<u8>,
    /// A pipe can be read only once, so later runs reuse `bytes`.
    is_pipe: bool,
}

impl DocumentSource {
    pub fn new(path: &Path, variables: Variables) -> Self {
        let is_descriptor = path == "-" || path == "/dev/stdin" || path.starts_with("/dev/fd");
        let is_pipe = is_descriptor || path.metadata().is_ok_and(|metadata| !metadata.is_file());
        Self { path: path.into(), variables, bytes: Vec::new(), is_pipe }
    }

    pub fn read_entries(&mut self) -> Result<Vec<Entry>, Problem> {
        let to_problem = |detail| Problem::new(Problem::INVALID_DOCUMENT, detail);
        if !self.is_pipe || self.bytes.is_empty() {
            self.bytes = self
                .read_bytes()
                .map_err(|error| to_problem(format!("cannot read {}: {error}", self.display_name())))?;
        }
        if self.bytes.len() > MAX_APPLY_BYTES {
            return Err(to_problem(format!("{} is over the limit of 32 MiB: split it", self.display_name())));
        }
        let document = self.parse_yaml().map_err(|error| Problem {
            errors: vec![self.describe_syntax_error(&error)],
            ..to_problem("the document is not valid YAML or JSON".into())
        })?;
        Ok(parse_entries(document, &self.variables)?)
    }

    /// Sets the `line` of each field error. This needs a second, slower parse, so it is done only after an error.
    pub fn add_line_numbers(&self, mut problem: Problem) -> Problem {
        if !problem.errors.is_empty()
            && let Ok(root) = self.parse_yaml()
        {
            let index = LineIndex::new(&root, &self.variables);
            problem.errors.iter_mut().for_each(|error| error.line = error.line.or(index.find_line(&error.field)));
            problem.errors.sort_by_key(|error| error.line);
        }
        problem
    }

    pub fn display_name(&self) -> String {
        if self.path == Path::new("-") { "standard input".into() } else { self.path.display().to_string() }
    }

    /// The base of relative paths: the document's directory, so that they do not depend on the working directory.
    /// For a pipe, it is the working directory.
    pub fn base_directory(&self) -> &Path {
        self.path.parent().filter(|directory| !self.is_pipe && !directory.is_empty()).unwrap_or(Path::new("."))
    }

    pub fn hostname(&self) -> &str {
        &self.variables.hostname
    }

    fn read_bytes(&self) -> io::Result<Vec<u8>> {
        let reader: Box<dyn Read> =
            if self.path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(&self.path)?) };
        let mut bytes = Vec::new();
        reader.take(MAX_APPLY_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn describe_syntax_error(&self, error: &serde_saphyr::Error) -> FieldProblem {
        let line = error.location().map(|location| location.line());
        let mut message = match error {
            // The input is in memory, so an I/O error can only be a decoding error.
            serde_saphyr::Error::IOError { .. } => "is not UTF-8 text: save it as UTF-8".into(),
            other => other.render_with_formatter(&UserMessageFormatter),
        };
        let text = String::from_utf8_lossy(&self.bytes);
        let has_variable = text.lines().zip(1..).any(|(text, number)| Some(number) == line && text.contains("${"));
        if has_variable && message.contains("flow") {
            message += "; inside [ ] or { }, put a value with ${…} in quotes";
        }
        if let Some((_, number)) = text.lines().zip(1..).find(|(text, _)| text.contains('\u{a0}')) {
            message += &format!("; line {number} has a no-break space, which YAML does not treat as whitespace");
        }
        FieldProblem { field: String::new(), message, line }
    }

    fn parse_yaml<T: DeserializeOwned>(&self) -> Result<T, Box<serde_saphyr::Error>> {
        let options = serde_saphyr::options! {
            // `mode: 0640` and `C: NO` both remain strings.
            leading_zero_numbers_as_strings: true,
            strict_booleans: true,
            // Otherwise a tag such as `!vault` would be silently ignored.
            reject_unsupported_tags: true,
            // The lines around an error may contain a private key.
            with_snippet: false,
            emit_comments: false,
            budget: serde_saphyr::budget! {
                max_nodes: MAX_YAML_NODES,
                max_events: 2 * MAX_YAML_NODES,
                max_aliases: MAX_YAML_NODES,
                max_merge_keys: MAX_YAML_NODES,
                enforce_alias_anchor_ratio: false,
            },
        };
        Ok(serde_saphyr::from_reader_with_options(self.bytes.as_slice(), options)?)
    }
}
