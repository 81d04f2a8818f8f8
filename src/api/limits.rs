//! Limits on the memory and the database capacity that all requests together may use.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::error::{ApiError, Result, ShedCause};
use super::memory_budget::{MemoryBudget, MemoryPermit};
use super::metrics::{HttpMetrics, ShedReason};

pub const MIB: usize = 1 << 20;
/// A request needs no permit for a body, processing memory or a response up to this size. The connection limit bounds
/// the total for such requests.
pub const MAX_UNBUDGETED_BYTES: usize = 64 * 1024;
const BUDGET_BYTES: usize = 64 * MIB;
const MAX_CONCURRENT_LISTS: usize = 8;
const MAX_CONCURRENT_SUMMARIES: usize = 2;

/// A class of expensive reads that share a concurrency limit.
#[derive(Clone, Copy)]
pub enum ConcurrencyClass {
    /// Reads one page of a list.
    List,
    /// Scans all of a caller's certificates.
    Summary,
}

pub struct Limits {
    client_timeout: Duration,
    metrics: HttpMetrics,
    // To prevent deadlock, a request acquires from the three budgets in this order.
    body_budget: MemoryBudget,
    processing_budget: MemoryBudget,
    response_budget: MemoryBudget,
    list_semaphore: Semaphore,
    summary_semaphore: Semaphore,
}

impl Limits {
    pub fn new(client_timeout: Duration, metrics: HttpMetrics) -> Self {
        Self {
            client_timeout,
            metrics,
            body_budget: MemoryBudget::new(BUDGET_BYTES),
            processing_budget: MemoryBudget::new(BUDGET_BYTES),
            response_budget: MemoryBudget::new(BUDGET_BYTES),
            list_semaphore: Semaphore::new(MAX_CONCURRENT_LISTS),
            summary_semaphore: Semaphore::new(MAX_CONCURRENT_SUMMARIES),
        }
    }

    pub fn client_timeout(&self) -> Duration {
        self.client_timeout
    }

    pub fn response_budget(&self) -> &MemoryBudget {
        &self.response_budget
    }

    pub async fn acquire_concurrency_permit(&self, class: ConcurrencyClass) -> Result<SemaphorePermit<'_>> {
        let semaphore = match class {
            ConcurrencyClass::List => &self.list_semaphore,
            ConcurrencyClass::Summary => &self.summary_semaphore,
        };
        self.wait_or_shed(semaphore.acquire(), ShedCause::Concurrency).await?.map_err(ApiError::internal)
    }

    pub async fn acquire_body_memory(&self, bytes: usize) -> Result<MemoryPermit> {
        self.wait_or_shed(self.body_budget.acquire(bytes), ShedCause::BodyMemory).await
    }

    pub async fn acquire_processing_memory(&self, bytes: usize) -> Result<MemoryPermit> {
        let acquire = async {
            let permit = self.processing_budget.acquire(bytes).await;
            // The response to a write is never shed, so processing waits while the response budget is exceeded.
            self.response_budget.acquire(0).await;
            permit
        };
        self.wait_or_shed(acquire, ShedCause::ProcessingMemory).await
    }

    /// Counts a shed request in the metrics and returns its error.
    pub fn shed_request(&self, cause: ShedCause) -> ApiError {
        let reason = match cause {
            ShedCause::Connections => ShedReason::Connections,
            ShedCause::BodyTimeout => ShedReason::SlowBody,
            ShedCause::BodyMemory | ShedCause::ProcessingMemory | ShedCause::ResponseMemory => ShedReason::Memory,
            ShedCause::Concurrency => ShedReason::Lists,
        };
        self.metrics.get_shed_counter(reason).inc();
        ApiError::Shed(cause)
    }

    async fn wait_or_shed<T>(&self, acquire: impl Future<Output = T>, cause: ShedCause) -> Result<T> {
        timeout(self.client_timeout / 3, acquire).await.map_err(|_| self.shed_request(cause))
    }
}
