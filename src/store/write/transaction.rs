//! Applies many writes in one transaction, using multi-row statements and as few round trips as possible.

use std::collections::HashSet;

use super::builder::{CommitOutcome, Write};
use super::precondition::{Precondition, build_stale_revision_queries, has_same_signing_epochs};
use crate::store::connection::Connection;
use crate::store::database::DedicatedConnection;
use crate::store::error::{Corruption, Error, Result};
use crate::store::rows::{CertificateWrite, Epoch, Epochs, EventRow, IssuedRow, RevocationRow};
use crate::store::sql::{Row, Sql, build_bulk_statements, sql, values};

/// An error and the phase in which it occurred, which determines whether a retry is safe.
pub enum TransactionError {
    /// No write was attempted.
    Begin(Error),
    /// Nothing was stored. A single write may be the cause.
    Write(Error),
    /// The writes may have been stored, so they must not be retried.
    Commit(Error),
}

pub async fn run_transaction(
    connection: &mut DedicatedConnection,
    writes: &[Write],
) -> Result<Vec<CommitOutcome>, TransactionError> {
    let connection = connection.get_or_connect().await.map_err(TransactionError::Begin)?;
    let begin_statement = connection.build_begin_statement();
    apply_and_commit(connection, Some(begin_statement), writes).await
}

/// Begins a transaction and acquires the write lock. [`run_locked_transaction`] or a disconnect must follow.
pub async fn lock_database(connection: &mut DedicatedConnection) -> Result<(), TransactionError> {
    let connection = connection.get_or_connect().await.map_err(TransactionError::Begin)?;
    let statements = [connection.build_begin_statement(), sql!("UPDATE meta SET sequence = sequence WHERE id = 1")];
    connection.execute_all(statements, &mut 0, |_, _| Ok(())).await.map_err(TransactionError::Begin)
}

pub async fn run_locked_transaction(
    connection: &mut DedicatedConnection,
    write: &Write,
) -> Result<CommitOutcome, TransactionError> {
    let connection = connection.get_or_connect().await.map_err(TransactionError::Begin)?;
    Ok(apply_and_commit(connection, None, std::slice::from_ref(write)).await?.pop().unwrap_or(CommitOutcome::Conflict))
}

async fn apply_and_commit(
    connection: &mut Connection,
    begin_statement: Option<Sql>,
    writes: &[Write],
) -> Result<Vec<CommitOutcome>, TransactionError> {
    let mut transaction =
        Transaction::begin(connection, begin_statement, writes).await.map_err(TransactionError::Begin)?;
    let outcomes = transaction.apply_writes(writes).await.map_err(TransactionError::Write)?;
    transaction.commit().await?;
    Ok(outcomes)
}

/// An expected revision that did not match its certificate row.
#[derive(PartialEq, Eq, Hash)]
struct StaleRevision {
    kind: i64,
    name: String,
    revision: i64,
}

/// Holds the database's single write lock, so what it reads remains valid until it commits.
struct Transaction<'a> {
    connection: &'a mut Connection,
    last_id: i64,
    /// The epochs at the time that the lock was acquired.
    epochs: Epochs,
    /// The revisions that batchable writes expected and that were already stale when the lock was acquired.
    stale_revisions: HashSet<StaleRevision>,
    /// Statements to send with the next round trip.
    pending_statements: Vec<Sql>,
}

impl<'a> Transaction<'a> {
    /// Acquires the write lock, reserves the ids for `writes`, and reads what is needed to check the batchable ones.
    async fn begin(connection: &'a mut Connection, begin_statement: Option<Sql>, writes: &[Write]) -> Result<Self> {
        let id_count: usize = writes.iter().map(Write::count_ids).sum();
        let lock_statement = sql!(
            "UPDATE meta SET sequence = sequence + ? WHERE id = 1
             RETURNING sequence - ?, access_epoch, issuer_epoch, compromise_epoch",
            id_count,
            id_count
        );
        let mut statements = Vec::from_iter(begin_statement.into_iter().chain([lock_statement]));
        let first_query_index = statements.len();
        let batchable_writes = writes.iter().filter(|write| write.is_batchable());
        statements.extend(build_stale_revision_queries(batchable_writes.flat_map(|write| &write.certificate)));
        let (mut meta_row, mut stale_revisions) = (None, HashSet::new());
        let collect_row = |statement_index, row: &mut Row| {
            if statement_index < first_query_index {
                meta_row = Some((row.read()?, Epochs::from_row(row)?));
            } else {
                stale_revisions.insert(StaleRevision { kind: row.read()?, name: row.read()?, revision: row.read()? });
            }
            Ok(())
        };
        connection.execute_all(statements, &mut 0, collect_row).await?;
        let (last_id, epochs) = meta_row.ok_or(Error::Corrupt(Corruption::EmptyMetaTable))?;
        Ok(Self { connection, last_id, epochs, stale_revisions, pending_statements: Vec::new() })
    }

    /// Applies the batchable writes first and together, while the state that `begin` read is still current. Then
    /// checks and applies the others one at a time.
    async fn apply_writes(&mut self, writes: &[Write]) -> Result<Vec<CommitOutcome>> {
        let mut outcomes = vec![CommitOutcome::Conflict; writes.len()];
        let (mut accepted_writes, mut written_names) = (Vec::new(), HashSet::new());
        let access_epoch = Some(self.epochs.access);
        let is_batched =
            |write: &Write| write.is_batchable() && write.list_unproven_access(access_epoch).next().is_none();
        for (write, outcome) in writes.iter().zip(&mut outcomes).filter(|(write, _)| is_batched(write)) {
            // Only the first write to a name succeeds, because it changes the revision.
            if write.signing_epochs.is_none_or(|expected| has_same_signing_epochs(expected, self.epochs))
                && write.certificate.as_ref().is_none_or(|certificate| {
                    !self.is_stale(certificate) && written_names.insert((certificate.kind, &certificate.name))
                })
            {
                accepted_writes.push(write);
                *outcome = CommitOutcome::Committed;
            }
        }
        self.queue_changes(&accepted_writes);
        let mut current_access_epoch = access_epoch;
        for (write, outcome) in writes.iter().zip(&mut outcomes).filter(|(write, _)| !is_batched(write)) {
            if self.satisfies_preconditions(write, current_access_epoch).await? {
                // One of its statements may change a token, provisioner or policy.
                current_access_epoch = current_access_epoch.filter(|_| write.statements.is_empty());
                self.queue_changes(&[write]);
                *outcome = CommitOutcome::Committed;
            }
        }
        Ok(outcomes)
    }

    async fn commit(mut self) -> Result<(), TransactionError> {
        let (change_count, mut completed_count) = (self.pending_statements.len(), 0);
        self.pending_statements.push(sql!("COMMIT"));
        let result = self.connection.execute_all(self.pending_statements, &mut completed_count, |_, _| Ok(())).await;
        result.map_err(if completed_count < change_count { TransactionError::Write } else { TransactionError::Commit })
    }

    fn is_stale(&self, write: &CertificateWrite) -> bool {
        let (kind, revision) = (write.kind as i64, write.expected_revision);
        !self.stale_revisions.is_empty()
            && self.stale_revisions.contains(&StaleRevision { kind, name: write.name.to_string(), revision })
    }

    /// Sends the pending statements first, so that the check sees the earlier writes of this transaction.
    async fn satisfies_preconditions(&mut self, write: &Write, access_epoch: Option<Epoch>) -> Result<bool> {
        let mut statements = std::mem::take(&mut self.pending_statements);
        let first_query_index = statements.len();
        let signing_epochs = write.signing_epochs.map(Precondition::SigningEpochs);
        let preconditions =
            write.preconditions.iter().chain(&signing_epochs).chain(write.list_unproven_access(access_epoch));
        statements.extend(preconditions.map(Precondition::to_violation_query));
        statements.extend(build_stale_revision_queries(&write.certificate));
        let mut is_violated = false;
        let record_violation = |statement_index, _: &mut Row| {
            is_violated |= statement_index >= first_query_index;
            Ok(())
        };
        self.connection.execute_all(statements, &mut 0, record_violation).await?;
        Ok(!is_violated)
    }

    fn queue_changes(&mut self, writes: &[&Write]) {
        let mut allocate_id = || {
            self.last_id += 1;
            self.last_id
        };
        let (mut certificate_rows, mut issued_rows) = (Vec::new(), Vec::new());
        for write in writes {
            let ids: Vec<_> = write.issued.iter().map(|_| allocate_id()).collect();
            certificate_rows.extend(write.certificate.as_ref().map(|row| row.to_values(ids.first().copied())));
            issued_rows.extend(write.issued.iter().zip(ids).map(|(row, id)| row.to_values(id)));
        }
        let mut statements = build_bulk_statements(CertificateWrite::UPSERT, certificate_rows);
        statements.extend(build_bulk_statements(IssuedRow::INSERT, issued_rows));
        statements.extend(build_policy_and_tag_updates(writes.iter().flat_map(|write| &write.certificate)));
        for write in writes.iter().filter(|write| !write.revocations.is_empty()) {
            let sequence = allocate_id();
            let revocation_rows = write.revocations.iter().map(|row| row.to_values(sequence));
            statements.extend(build_bulk_statements(RevocationRow::UPSERT, revocation_rows));
        }
        let event_rows = writes.iter().flat_map(|write| &write.events).map(|row| row.to_values(allocate_id()));
        statements.extend(build_bulk_statements(EventRow::INSERT, event_rows));
        self.pending_statements.extend(self.connection.merge_independent(statements));
        self.pending_statements.extend(writes.iter().flat_map(|write| write.statements.iter().cloned()));
    }
}

/// Returns the statements that keep `issued.policy` and the `tags` table consistent with the new certificate rows.
fn build_policy_and_tag_updates<'a>(writes: impl Iterator<Item = &'a CertificateWrite>) -> Vec<Sql> {
    let (mut added_tags, mut removed_tags, mut statements) = (Vec::new(), Vec::new(), Vec::new());
    for write in writes {
        added_tags.extend(write.tags_added.iter().map(|tag| values![write.kind, tag, &write.name]));
        removed_tags.extend(write.tags_removed.iter().map(|tag| values![write.kind, tag, &write.name]));
        if let Some(current) = write.current.as_ref().filter(|current| current.changes_policy) {
            let policy = current.policy.as_ref();
            statements.push(sql!("UPDATE issued SET policy = ? WHERE id = ?", policy, current.issued_id));
        }
    }
    statements.extend(build_bulk_statements("DELETE FROM tags WHERE (kind, tag, name) IN (?)", removed_tags));
    statements.extend(build_bulk_statements("INSERT INTO tags (kind, tag, name) ? ON CONFLICT DO NOTHING", added_tags));
    statements
}
