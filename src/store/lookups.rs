//! The hot-path reads. Each serves a whole batch of keys with one query per certificate kind.
//!
//! They run on long-lived connections that the pool does not check, so each query uses `require_writable`.

use std::collections::HashMap;

use super::batch::BatchReader;
use super::connection::Connection;
use super::error::Result;
use super::kind::Kind;
use super::rows::{CertificateLookup, CertificateRow, Epochs, IssuedCertificate};
use super::sql::{Row, any_of, sql};
use crate::spec::{KeyId, Name};

pub struct CertificateKey {
    pub kind: Kind,
    pub name: Name,
}

/// Reads certificate rows and the epochs in one query, so that both come from the same snapshot.
pub struct CertificateReader;

impl BatchReader<Option<CertificateKey>, CertificateLookup> for CertificateReader {
    async fn read_batch(
        &self,
        connection: &mut Connection,
        keys: &[Option<CertificateKey>],
    ) -> Result<Vec<CertificateLookup>> {
        let mut lookups = vec![CertificateLookup::default(); keys.len()];
        for kind in [Kind::X509, Kind::Ssh] {
            let mut outputs_by_name = HashMap::<Option<&str>, Vec<&mut CertificateLookup>>::new();
            for (key, output) in keys.iter().zip(&mut lookups) {
                // Requests for only the epochs share the X.509 query.
                if key.as_ref().map_or(Kind::X509, |key| key.kind) == kind {
                    outputs_by_name.entry(key.as_ref().map(|key| key.name.as_str())).or_default().push(output);
                }
            }
            if outputs_by_name.is_empty() {
                continue;
            }
            let query = sql!(
                "SELECT c.name, m.access_epoch, m.issuer_epoch, m.compromise_epoch, c.revision, c.generation,
                        c.issued_id, c.record, c.sealed_key, i.record, i.certificate, r.revoked_at, r.reason
                 FROM meta m
                 LEFT JOIN certificates c ON c.kind = ? AND c.name ?
                 LEFT JOIN issued i ON i.id = c.issued_id
                 LEFT JOIN revocations r ON r.issued_id = CASE WHEN c.revoked = 1 THEN c.issued_id END
                 WHERE m.id = 1",
                kind,
                any_of(outputs_by_name.keys().flatten().copied())
            );
            let (mut epochs, mut rows_by_name) = (Epochs::default(), HashMap::new());
            let collect_row = |row: &mut Row| -> Result<()> {
                let name: Option<String> = row.read()?;
                epochs = Epochs::from_row(row)?;
                if let Some(name) = name {
                    rows_by_name.insert(name, CertificateRow::from_row(row)?);
                }
                Ok(())
            };
            connection.for_each_row(connection.require_writable(query), collect_row).await?;
            for (name, outputs) in outputs_by_name {
                let row = name.and_then(|name| rows_by_name.remove(name)).unwrap_or_default();
                // `repeat_n` moves its last item, so a name that was requested once is not cloned.
                let copies = std::iter::repeat_n(CertificateLookup { epochs, row }, outputs.len());
                outputs.into_iter().zip(copies).for_each(|(output, lookup)| *output = lookup);
            }
        }
        Ok(lookups)
    }
}

#[derive(PartialEq, Eq, Hash)]
pub struct SerialKey {
    pub kind: Kind,
    pub serial: Vec<u8>,
}

pub struct SerialReader;

impl BatchReader<SerialKey, Option<IssuedCertificate>> for SerialReader {
    async fn read_batch(
        &self,
        connection: &mut Connection,
        keys: &[SerialKey],
    ) -> Result<Vec<Option<IssuedCertificate>>> {
        let mut certificates = HashMap::new();
        for kind in [Kind::X509, Kind::Ssh].into_iter().filter(|kind| keys.iter().any(|key| key.kind == *kind)) {
            let serials = any_of(keys.iter().filter(|key| key.kind == kind).map(|key| &key.serial));
            let query = sql!(IssuedCertificate::SELECT).append(sql!("WHERE i.kind = ? AND i.serial ?", kind, serials));
            let rows = connection.fetch_all(connection.require_writable(query), IssuedCertificate::from_row).await?;
            let get_key =
                |issued: &IssuedCertificate| SerialKey { kind, serial: issued.row.serial.clone().unwrap_or_default() };
            certificates.extend(rows.into_iter().map(|issued| (get_key(&issued), issued)));
        }
        Ok(keys.iter().map(|key| certificates.get(key).cloned()).collect())
    }
}

/// Reads the scope of every compromise report for each key.
pub struct CompromiseReader;

impl BatchReader<KeyId, Vec<String>> for CompromiseReader {
    async fn read_batch(&self, connection: &mut Connection, keys: &[KeyId]) -> Result<Vec<Vec<String>>> {
        let key_ids = any_of(keys.iter().map(|key| &key.0.0[..]));
        let query =
            connection.require_writable(sql!("SELECT key_id, scope FROM compromised_keys WHERE key_id ?", key_ids));
        let reports: Vec<(Vec<u8>, String)> = connection.fetch_all(query, |row| Ok((row.read()?, row.read()?))).await?;
        let list_scopes =
            |key: &KeyId| reports.iter().filter(|(id, _)| *id == key.0.0).map(|(_, scope)| scope.clone()).collect();
        Ok(keys.iter().map(list_scopes).collect())
    }
}
