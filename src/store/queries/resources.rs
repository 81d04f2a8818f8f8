//! Reads and writes issuers, policies, provisioners and tokens.

use crate::spec::{Digest, Name};
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::kind::Kind;
use crate::store::rows::{Collection, Epoch, ResourceRow};
use crate::store::sql::{Row, sql};
use crate::store::write::Write;

/// Every issuer and the master key id, read from one snapshot.
#[derive(Default)]
pub struct IssuerRows {
    pub epoch: Epoch,
    pub master_key_id: Vec<u8>,
    pub rows: Vec<IssuerRow>,
}

pub struct IssuerRow {
    pub kind: Kind,
    pub name: Name,
    pub record: String,
}

impl Store {
    /// Returns the resource's JSON record.
    pub async fn find_resource(&self, collection: Collection, name: &Name) -> Result<Option<String>> {
        let query = sql!("SELECT record FROM resources WHERE collection = ? AND name = ?", collection.as_str(), name);
        self.fetch_first(query, Row::read).await
    }

    /// Returns resources in name order, starting at `first_name` inclusive.
    pub async fn list_resources(
        &self,
        collection: Collection,
        first_name: &str,
        limit: usize,
    ) -> Result<Vec<ResourceRow>> {
        let query = "SELECT name, record FROM resources WHERE collection = ? AND name >= ? ORDER BY name LIMIT ?";
        let decode = |row: &mut Row| ResourceRow::from_row(collection, row);
        self.fetch_all(sql!(query, collection.as_str(), first_name, limit), decode).await
    }

    pub async fn find_by_secret_hash(&self, secret_hash: &Digest) -> Result<Option<ResourceRow>> {
        let query = sql!("SELECT collection, name, record FROM resources WHERE secret_hash = ?", &secret_hash.0[..]);
        self.fetch_first(query, |row| ResourceRow::from_row(row.parse()?, row)).await
    }

    pub async fn load_issuers(&self) -> Result<IssuerRows> {
        let query = sql!(
            "SELECT m.issuer_epoch, m.master_key, r.collection, r.name, r.record
             FROM meta m LEFT JOIN resources r ON r.collection IN ('x509_issuer', 'ssh_issuer') WHERE m.id = 1"
        );
        let mut issuers = IssuerRows::default();
        let collect_row = |row: &mut Row| -> Result<()> {
            issuers.epoch = row.read()?;
            issuers.master_key_id = row.read::<Option<_>>()?.unwrap_or_default();
            if let Some(collection) = row.parse_nullable::<Collection>()? {
                let kind = if collection == Collection::SshIssuers { Kind::Ssh } else { Kind::X509 };
                issuers.rows.push(IssuerRow { kind, name: row.parse()?, record: row.read()? });
            }
            Ok(())
        };
        self.database.acquire().await?.for_each_row(query, collect_row).await?;
        Ok(issuers)
    }
}

impl Write {
    /// Inserts or replaces a resource. If `secret_hash` is `None`, the stored hash is kept.
    pub fn put_resource(&mut self, collection: Collection, name: &Name, record: &str, secret_hash: Option<&Digest>) {
        self.statements.push(sql!(
            "INSERT INTO resources (collection, name, record, secret_hash) VALUES (?, ?, ?, ?)
             ON CONFLICT (collection, name) DO UPDATE
             SET record = excluded.record, secret_hash = coalesce(excluded.secret_hash, resources.secret_hash)",
            collection.as_str(),
            name,
            record,
            secret_hash.map(|hash| &hash.0[..])
        ));
        self.increment_epoch(collection);
    }

    pub fn delete_resource(&mut self, collection: Collection, name: &Name) {
        let delete = "DELETE FROM resources WHERE collection = ? AND name = ?";
        self.statements.push(sql!(delete, collection.as_str(), name));
        self.increment_epoch(collection);
    }

    fn increment_epoch(&mut self, collection: Collection) {
        self.statements.push(sql!(match collection {
            Collection::X509Issuers | Collection::SshIssuers =>
                "UPDATE meta SET issuer_epoch = issuer_epoch + 1 WHERE id = 1",
            _ => "UPDATE meta SET access_epoch = access_epoch + 1 WHERE id = 1",
        }));
    }
}
