//! Restores a backup into an empty database, in one transaction.

use std::collections::HashSet;
use std::io::Read;

use super::error::{BackupError, FileCorruption, Result};
use super::file::{BackupReader, BackupSummary, Line, Marker, decode_value};
use super::schema::{Table, read_tables};
use crate::keys::{MasterKeyId, get_master_key_id};
use crate::spec::Instant;
use crate::store::connection::Connection;
use crate::store::database::Database;
use crate::store::migration::{check_format, read_format};
use crate::store::sql::{MAX_ROWS, Value, sql};

/// Buffered rows are inserted once they reach this size, which bounds the memory use for large rows.
const MAX_INSERT_BYTES: usize = 4 << 20;

type MasterKeyCheck<'a> = dyn Fn(&[u8]) -> Result<(), Box<dyn std::error::Error + Send + Sync>> + 'a;

pub struct RestoreContext<'a> {
    pub now: &'a dyn Fn() -> Instant,
    /// Returns an error unless the master key with this id is available.
    pub check_master_key: &'a MasterKeyCheck<'a>,
}

impl Database {
    /// On failure the database remains empty. On success it is in the backup's format, and a server migrates it later.
    pub async fn restore_backup(
        &self,
        mut backup: BackupReader<impl Read>,
        context: RestoreContext<'_>,
    ) -> Result<BackupSummary> {
        check_format(backup.header.format)?;
        if self.find_master_key_id().await?.is_some() {
            return Err(BackupError::NotEmpty);
        }
        self.migrate_to(Some(backup.header.format)).await?;
        let mut connection = self.acquire().await?;
        match restore_tables(&mut connection, &mut backup, context).await {
            Ok(row_count) => Ok(BackupSummary { header: backup.header, row_count }),
            Err(error) => {
                connection.discard();
                // Corruption can cause one of these errors before the checksum is reached. If so, report it instead.
                if let BackupError::Database(_)
                | BackupError::FormatMismatch { .. }
                | BackupError::MasterKeyUnavailable(_) = error
                {
                    backup.verify_remainder()?;
                }
                Err(error)
            }
        }
    }
}

/// Returns the number of restored rows.
async fn restore_tables(
    connection: &mut Connection,
    backup: &mut BackupReader<impl Read>,
    context: RestoreContext<'_>,
) -> Result<u64> {
    let mut remaining_tables = lock_empty_database(connection, backup.header.format).await?;
    let mut master_key_ids = HashSet::new();
    let mut check_master_key = |id: MasterKeyId| match master_key_ids.insert(id) {
        true => (context.check_master_key)(&id).map_err(BackupError::MasterKeyUnavailable),
        false => Ok(()),
    };
    let Line::Marker(mut marker) = backup.read_line()? else { return Err(FileCorruption::RowWithoutTable.into()) };
    let row_count = loop {
        let table = match marker {
            Marker::Table { table, columns } => take_table(&mut remaining_tables, &table, &columns)?,
            Marker::Trailer { row_count } => break row_count,
        };
        marker = restore_rows(connection, backup, &table, &mut check_master_key).await?;
    };
    if let Some(table) = remaining_tables.first() {
        return Err(FileCorruption::MissingTable { table: table.name }.into());
    }
    if master_key_ids.is_empty() {
        return Err(FileCorruption::MissingMasterKeyId.into());
    }
    advance_counters(connection, context.now).await?;
    connection.execute(sql!("COMMIT")).await?;
    Ok(row_count)
}

/// Takes the write lock so that the database stays empty, verifies that it is empty, and returns its tables.
async fn lock_empty_database(connection: &mut Connection, backup_format: i64) -> Result<Vec<Table>> {
    if let Connection::Sqlite(_) = connection {
        // Index entries are inserted in random order, which needs a large page cache.
        connection.execute(sql!("PRAGMA cache_size = -65536")).await?;
    }
    connection.execute(connection.build_begin_statement()).await?;
    // The backup may come from a slow pipe.
    connection.disable_transaction_timeouts().await?;
    connection.execute(sql!("DELETE FROM meta WHERE master_key IS NULL")).await?;
    let tables = read_tables(connection).await?;
    for table in &tables {
        if connection.has_rows(table.build_select().push(" LIMIT 1")).await? {
            return Err(BackupError::NotEmpty);
        }
    }
    let database_format = read_format(connection).await?;
    if database_format != backup_format {
        return Err(BackupError::FormatMismatch { database: database_format, backup: backup_format });
    }
    Ok(tables)
}

/// Removes the table `name` from `tables` and returns it with its columns in the backup's order. Statements use the
/// database's identifiers, never the file's.
fn take_table(tables: &mut Vec<Table>, name: &str, column_names: &[String]) -> Result<Table, FileCorruption> {
    let mismatch = || FileCorruption::SchemaMismatch { table: name.into() };
    let mut table = tables.remove(tables.iter().position(|table| table.name == name).ok_or_else(mismatch)?);
    table.columns.sort_by_key(|column| column_names.iter().position(|name| *name == column.name));
    if table.column_names().eq(column_names) { Ok(table) } else { Err(mismatch()) }
}

/// Inserts the rows of `table` and returns the marker that follows them.
async fn restore_rows(
    connection: &mut Connection,
    backup: &mut BackupReader<impl Read>,
    table: &Table,
    check_master_key: &mut impl FnMut(MasterKeyId) -> Result<()>,
) -> Result<Marker> {
    let key_column_index = table.find_master_key_column();
    loop {
        let (mut rows, mut byte_count, mut next_marker) = (Vec::new(), 0, None);
        while rows.len() < MAX_ROWS && byte_count < MAX_INSERT_BYTES && next_marker.is_none() {
            match backup.read_line()? {
                Line::Row(row) if row.len() == table.columns.len() && !row[0].is_null() => {
                    let values = table.columns.iter().zip(row).map(|(column, json)| decode_value(column, json));
                    let values = values.collect::<Result<Vec<_>>>()?;
                    if let Some(Value::Blob(Some(bytes))) = key_column_index.map(|index| &values[index]) {
                        check_master_key(get_master_key_id(bytes).ok_or(FileCorruption::TruncatedKey)?)?;
                    }
                    byte_count += backup.last_line_length();
                    rows.push(values);
                }
                Line::Row(_) => return Err(FileCorruption::InvalidRow { table: table.name }.into()),
                Line::Marker(marker) => next_marker = Some(marker),
            }
        }
        if !rows.is_empty() {
            connection.execute(table.build_insert(rows)).await?;
        }
        if let Some(marker) = next_marker {
            return Ok(marker);
        }
    }
}

/// The source database may have advanced its counters after the backup, and those values are visible in CRLs, KRL
/// versions, event cursors and replicas' caches. Raises each counter to the Unix time in microseconds, which is higher.
async fn advance_counters(connection: &mut Connection, now: &dyn Fn() -> Instant) -> Result<()> {
    // A CRL number derives from the second of signing, and the source database may have signed a CRL in this second.
    let started_at = now();
    while now() == started_at {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    connection.execute(sql!("UPDATE crls SET signed_at = 0")).await?;
    let minimum = now().unix() * 1_000_000;
    for counter in ["sequence", "access_epoch", "issuer_epoch"] {
        let update = sql!("UPDATE meta SET ").push_identifiers([counter]).append(sql!(" = ? WHERE ", minimum));
        connection.execute(update.push_identifiers([counter]).append(sql!(" < ?", minimum))).await?;
    }
    Ok(())
}
