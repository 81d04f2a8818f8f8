//! The tables in a backup. Their columns are read from the database, so they match whichever format it is in.

use crate::store::connection::Connection;
use crate::store::error::{Corruption, Error, Result};
use crate::store::sql::{Bind, Row, Sql, Value, sql};

/// Every table of every format. They are listed because a Postgres schema may also contain unrelated tables.
const TABLES: &[&str] =
    &["meta", "resources", "certificates", "tags", "issued", "revocations", "compromised_keys", "crls", "events"];

/// The columns whose values start with a master key id. Master key rotation must rewrite each of them. Issuer keys are
/// not listed: they are inside `resources.record`, always encrypted with the master key that `meta` names.
const MASTER_KEY_COLUMNS: &[&str] = &["meta.master_key", "certificates.sealed_key"];

pub struct Table {
    pub name: &'static str,
    pub columns: Vec<Column>,
}

pub struct Column {
    pub name: String,
    pub column_type: ColumnType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Int,
    Text,
    Blob,
}

/// Returns those of [`TABLES`] that exist in the database.
pub async fn read_tables(connection: &mut Connection) -> Result<Vec<Table>> {
    let columns_query = match connection {
        Connection::Sqlite(_) => "SELECT name, lower(type) FROM pragma_table_info(?) ORDER BY cid",
        Connection::Postgres(_) => {
            "SELECT attname::text, atttypid::regtype::text FROM pg_attribute
             WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum"
        }
    };
    let mut tables = Vec::new();
    for &name in TABLES {
        let columns = connection.fetch_all(sql!(columns_query, name), Column::from_row).await?;
        tables.extend((!columns.is_empty()).then_some(Table { name, columns }));
    }
    Ok(tables)
}

impl Column {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (name, sql_type): (String, String) = (row.read()?, row.read()?);
        let column_type = match sql_type.as_str() {
            "integer" | "bigint" => ColumnType::Int,
            "text" => ColumnType::Text,
            "blob" | "bytea" => ColumnType::Blob,
            _ => return Err(Error::Corrupt(Corruption::UnsupportedColumnType { column: name, sql_type })),
        };
        Ok(Self { name, column_type })
    }

    pub fn read_value(&self, row: &mut Row) -> Result<Value> {
        Ok(match self.column_type {
            ColumnType::Int => Value::Int(row.read()?),
            ColumnType::Text => Value::Text(row.read()?),
            ColumnType::Blob => Value::Blob(row.read()?),
        })
    }
}

impl Table {
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// Returns the index of this table's column in [`MASTER_KEY_COLUMNS`], if it has one.
    pub fn find_master_key_column(&self) -> Option<usize> {
        self.column_names().position(|column| MASTER_KEY_COLUMNS.contains(&&*format!("{}.{column}", self.name)))
    }

    pub fn build_select(&self) -> Sql {
        sql!("SELECT ").push_identifiers(self.column_names()).push(" FROM ").push_identifiers([self.name])
    }

    pub fn build_insert(&self, rows: Vec<Vec<Value>>) -> Sql {
        let insert = sql!("INSERT INTO ").push_identifiers([self.name]);
        insert.push(" (").push_identifiers(self.column_names()).append(sql!(") ?", Bind::Rows(rows)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::store::migration::{MIGRATIONS, create_test_database};

    /// The binary columns that contain no secret.
    const PLAINTEXT_COLUMNS: &[&str] = &[
        "resources.secret_hash",
        "issued.serial",
        "issued.certificate",
        "revocations.serial",
        "compromised_keys.key_id",
        "crls.der",
    ];

    /// Returns `table.column` for each column of a newly migrated database whose type matches the `LIKE` pattern.
    async fn list_columns(connection: &mut Connection, type_pattern: &str) -> BTreeSet<String> {
        let query = "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
                     WHERE t.type = 'table' AND t.name <> '_sqlx_migrations' AND c.type LIKE ?";
        connection.fetch_all(sql!(query, type_pattern), Row::read::<String>).await.unwrap().into_iter().collect()
    }

    #[tokio::test]
    async fn a_backup_covers_every_table_and_column() {
        let directory = tempfile::tempdir().unwrap();
        let mut connection = create_test_database(&directory).await.acquire().await.unwrap();
        let mut covered = BTreeSet::new();
        for table in read_tables(&mut connection).await.unwrap() {
            covered.extend(table.column_names().map(|column| format!("{}.{column}", table.name)));
        }
        assert_eq!(covered, list_columns(&mut connection, "%").await, "add the new table to TABLES");
    }

    #[test]
    fn a_backup_covers_every_postgres_table() {
        let definitions = MIGRATIONS.iter().flat_map(|migration| migration.postgres.split("CREATE TABLE ").skip(1));
        let created: BTreeSet<_> = definitions.filter_map(|text| text.split([' ', '(']).next()).collect();
        assert_eq!(created, TABLES.iter().copied().collect(), "add the new table to TABLES");
    }

    #[tokio::test]
    async fn every_binary_column_is_plaintext_or_covered_by_master_key_rotation() {
        let directory = tempfile::tempdir().unwrap();
        let mut connection = create_test_database(&directory).await.acquire().await.unwrap();
        assert_eq!(
            list_columns(&mut connection, "BLOB").await,
            [PLAINTEXT_COLUMNS, MASTER_KEY_COLUMNS].concat().into_iter().map(String::from).collect(),
            "add the column to PLAINTEXT_COLUMNS, or re-encrypt it during rotation and add it to MASTER_KEY_COLUMNS"
        );
    }
}
