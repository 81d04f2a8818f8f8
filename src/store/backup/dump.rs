//! Writes a backup from one read transaction, which blocks no writer. Rows are streamed one at a time.

use std::io::Write;

use super::error::Result;
use super::file::{BackupHeader, BackupSummary, BackupWriter};
use super::schema::read_tables;
use crate::spec::Instant;
use crate::store::connection::Connection;
use crate::store::database::Database;
use crate::store::migration::{check_format, read_format};
use crate::store::sql::{Row, sql};

impl Database {
    /// Does not modify the database, and does not migrate one from an older release. It may be a standby.
    pub async fn write_backup(&self, output: impl Write, now: Instant) -> Result<BackupSummary> {
        let mut connection = self.acquire_unchecked().await?;
        let result = write_snapshot(&mut connection, output, now).await;
        connection.discard();
        result
    }
}

async fn write_snapshot(connection: &mut Connection, output: impl Write, taken_at: Instant) -> Result<BackupSummary> {
    let begin = match connection {
        Connection::Sqlite(_) => "BEGIN",
        Connection::Postgres(_) => "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    };
    connection.execute(sql!(begin)).await?;
    // `output` may be a slow pipe.
    connection.disable_transaction_timeouts().await?;
    let header = BackupHeader { format: read_format(connection).await?, taken_at };
    check_format(header.format)?;
    let mut writer = BackupWriter::new(output, &header)?;
    for table in read_tables(connection).await? {
        writer.start_table(&table)?;
        let write_row = |row: &mut Row| {
            writer.write_row(table.columns.iter().map(|column| column.read_value(row)).collect::<Result<_, _>>()?)
        };
        connection.for_each_row(table.build_select(), write_row).await?;
    }
    Ok(BackupSummary { row_count: writer.finish()?, header })
}
