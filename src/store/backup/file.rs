//! The backup file: gzip-compressed JSON lines. The gzip checksum and length detect corruption and truncation.
//!
//! The first line is a header. Each table is a line that lists its columns, followed by one array per row, with binary
//! values in base64. The last line is a trailer with the total row count.

use std::io::{BufRead, BufReader, BufWriter, ErrorKind, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::error::{BackupError, FileCorruption, Result};
use super::schema::{Column, ColumnType, Table};
use crate::spec::Instant;
use crate::store::sql::Value;

const BUFFER_SIZE: usize = 1 << 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct BackupHeader {
    /// The format of the source database.
    #[serde(rename = "steadycert_backup")]
    pub format: i64,
    pub taken_at: Instant,
}

/// Describes a file that was written or restored.
pub struct BackupSummary {
    pub header: BackupHeader,
    pub row_count: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Marker {
    Table {
        table: String,
        columns: Vec<String>,
    },
    Trailer {
        #[serde(rename = "rows")]
        row_count: u64,
    },
}

pub enum Line {
    Marker(Marker),
    Row(Vec<Json>),
}

pub struct BackupWriter<W: Write> {
    output: BufWriter<GzEncoder<W>>,
    row_count: u64,
}

impl<W: Write> BackupWriter<W> {
    pub fn new(output: W, header: &BackupHeader) -> Result<Self> {
        let output = BufWriter::with_capacity(BUFFER_SIZE, GzEncoder::new(output, Compression::fast()));
        let mut writer = Self { output, row_count: 0 };
        writer.write_line(header)?;
        Ok(writer)
    }

    pub fn start_table(&mut self, table: &Table) -> Result<()> {
        let columns = table.column_names().map(Into::into).collect();
        self.write_line(&Marker::Table { table: table.name.into(), columns })
    }

    pub fn write_row(&mut self, values: Vec<Value>) -> Result<()> {
        self.row_count += 1;
        self.write_line(&values.into_iter().map(encode_value).collect::<Vec<_>>())
    }

    /// Writes the trailer and returns the number of rows.
    pub fn finish(mut self) -> Result<u64> {
        self.write_line(&Marker::Trailer { row_count: self.row_count })?;
        self.output.into_inner().map_err(|error| error.into_error())?.finish()?.flush()?;
        Ok(self.row_count)
    }

    fn write_line(&mut self, line: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.output, line).map_err(std::io::Error::from)?;
        Ok(self.output.write_all(b"\n")?)
    }
}

pub struct BackupReader<R: Read> {
    pub header: BackupHeader,
    input: BufReader<MultiGzDecoder<R>>,
    line: Vec<u8>,
    row_count: u64,
    is_finished: bool,
}

impl<R: Read> BackupReader<R> {
    /// Reads the header.
    pub fn new(input: R) -> Result<Self> {
        let (mut input, mut line) = (BufReader::with_capacity(BUFFER_SIZE, MultiGzDecoder::new(input)), Vec::new());
        match input.by_ref().take(BUFFER_SIZE as u64).read_until(b'\n', &mut line).map_err(classify_read_error) {
            Err(BackupError::Corrupt(_)) if input.get_ref().header().is_none() => return Err(BackupError::NotABackup),
            result => result?,
        };
        let header = serde_json::from_slice(&line).map_err(|_| BackupError::NotABackup)?;
        Ok(Self { header, input, line, row_count: 0, is_finished: false })
    }

    /// Returns the trailer only after the checksum and the row count have been verified.
    pub(super) fn read_line(&mut self) -> Result<Line> {
        self.line.clear();
        if self.input.read_until(b'\n', &mut self.line).map_err(classify_read_error)? == 0 {
            return Err(FileCorruption::MissingTrailer.into());
        }
        if self.line.starts_with(b"[") {
            self.row_count += 1;
            return Ok(Line::Row(serde_json::from_slice(&self.line).map_err(FileCorruption::InvalidLine)?));
        }
        let marker = serde_json::from_slice(&self.line).map_err(FileCorruption::InvalidLine)?;
        if let Marker::Trailer { row_count } = marker {
            // The decoder verifies the checksum only when it reaches the end of the stream.
            if !self.input.fill_buf().map_err(classify_read_error)?.is_empty() {
                return Err(FileCorruption::TrailingData.into());
            }
            if row_count != self.row_count {
                return Err(FileCorruption::RowCountMismatch { actual: self.row_count, expected: row_count }.into());
            }
            self.is_finished = true;
        }
        Ok(Line::Marker(marker))
    }

    pub(super) fn verify_remainder(&mut self) -> Result<()> {
        while !self.is_finished {
            self.read_line()?;
        }
        Ok(())
    }

    pub(super) fn last_line_length(&self) -> usize {
        self.line.len()
    }
}

fn encode_value(value: Value) -> Json {
    match value {
        Value::Int(number) => number.into(),
        Value::Text(text) => text.into(),
        Value::Blob(bytes) => bytes.map(|bytes| BASE64_STANDARD.encode(bytes)).into(),
    }
}

pub fn decode_value(column: &Column, json: Json) -> Result<Value> {
    let value = match (column.column_type, json) {
        (ColumnType::Int, Json::Null) => Some(Value::Int(None)),
        (ColumnType::Text, Json::Null) => Some(Value::Text(None)),
        (ColumnType::Blob, Json::Null) => Some(Value::Blob(None)),
        (ColumnType::Int, Json::Number(number)) => number.as_i64().map(Value::from),
        (ColumnType::Text, Json::String(text)) => Some(Value::Text(Some(text))),
        (ColumnType::Blob, Json::String(text)) => BASE64_STANDARD.decode(text).ok().map(Some).map(Value::Blob),
        _ => None,
    };
    value.ok_or_else(|| FileCorruption::InvalidValue { column: column.name.clone() }.into())
}

fn classify_read_error(error: std::io::Error) -> BackupError {
    match error.kind() {
        ErrorKind::InvalidInput | ErrorKind::InvalidData | ErrorKind::UnexpectedEof => {
            FileCorruption::Gzip(error).into()
        }
        _ => error.into(),
    }
}
