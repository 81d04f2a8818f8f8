//! Revokes the generations of a name, newest first and one page per commit. The first page contains the current
//! generation, so after it no caller without the `revoke` action can add another.

use super::query::{is_accessible, is_unexpired};
use super::record::IssuedIdentity;
use super::revoke::{add_revocations, needs_revocation};
use crate::auth::{Caller, Permission};
use crate::service::authentication::RequestContext;
use crate::service::error::Result;
use crate::service::retry::commit;
use crate::spec::{Instant, Name};
use crate::store::{Kind, Revocation, Store, Write};

/// Small, because the first page may be read while all other writers wait.
const FIRST_PAGE_SIZE: usize = 64;
const PAGE_SIZE: usize = 1000;

#[derive(Clone, Copy)]
pub struct NameRevocation<'a> {
    pub store: &'a Store,
    pub kind: Kind,
    pub name: &'a Name,
    pub revocation: Revocation,
    /// Decides which generations have expired. A clock jump must not exempt a live one.
    pub settled_now: Instant,
}

#[derive(Default)]
pub struct RevokedGenerations {
    /// The covered certificates, including those that were already revoked.
    pub certificates: Vec<IssuedIdentity>,
    pub newly_revoked_count: usize,
    pub accessible_count: usize,
    /// Covered generations that were imported, and therefore cannot be revoked.
    pub import_count: usize,
    /// The generations below this one have not been read yet.
    next_page: Option<i64>,
}

impl NameRevocation<'_> {
    /// The latest generation is revoked even if it has expired, so that the next PUT is rejected.
    pub async fn add_first_page(self, caller: &Caller, write: &mut Write) -> Result<RevokedGenerations> {
        self.add_page(caller, write, i64::MAX, FIRST_PAGE_SIZE).await
    }

    /// Revokes the pages after `first_page`, which must be committed, and returns the result of all pages.
    pub async fn commit_other_pages(
        self,
        context: &RequestContext,
        first_page: RevokedGenerations,
    ) -> Result<RevokedGenerations> {
        let mut total = first_page;
        while let Some(before_generation) = total.next_page {
            let attempt = |context: RequestContext| async move {
                let mut write = context.begin_write()?;
                let page = self.add_page(context.caller(), &mut write, before_generation, PAGE_SIZE).await?;
                if page.newly_revoked_count > 0 {
                    commit(self.store, write).await?;
                }
                Ok(page)
            };
            let page = context.retry_on_conflict(self.name, attempt).await?;
            total.certificates.extend(page.certificates);
            total.newly_revoked_count += page.newly_revoked_count;
            total.accessible_count += page.accessible_count;
            total.import_count += page.import_count;
            total.next_page = page.next_page;
        }
        Ok(total)
    }

    async fn add_page(
        self,
        caller: &Caller,
        write: &mut Write,
        before_generation: i64,
        limit: usize,
    ) -> Result<RevokedGenerations> {
        caller.require_access(Permission::Revoke, self.name)?;
        let mut rows = self.store.list_history(self.kind, self.name, before_generation, limit).await?;
        let next_page = rows.get(limit - 1).map(|last| last.row.generation);
        let latest_id = rows.first().filter(|_| before_generation == i64::MAX).map(|latest| latest.id);
        rows.retain(|issued| is_accessible(caller, issued));
        let accessible_count = rows.len();
        rows.retain(|issued| Some(issued.id) == latest_id || is_unexpired(issued, self.settled_now));
        let import_count = rows.extract_if(.., |issued| issued.row.serial.is_none()).count();
        add_revocations(write, caller, self.kind, &rows, self.revocation)?;
        Ok(RevokedGenerations {
            certificates: rows.iter().map(IssuedIdentity::decode).collect::<Result<_>>()?,
            newly_revoked_count: rows.iter().filter(|issued| needs_revocation(issued, self.revocation.reason)).count(),
            accessible_count,
            import_count,
            next_page,
        })
    }
}
