//! Bounded pools that run slow cryptography off the async threads, so that other requests are still served.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{error, private_key::PrivateKey};
use crate::spec::{KeyAlgorithm, KeyType};

const LONG_JOB_QUEUE_SLOTS_PER_THREAD: usize = 64;
const SHORT_JOB_QUEUE_SLOTS_PER_THREAD: usize = 1024;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PoolError {
    #[error("too many RSA keys, signatures or imports are queued; retry the request")]
    QueueFull,
    /// The job panicked, or the runtime is shutting down.
    #[error("a blocking job failed: {cause}")]
    JobFailed { cause: String },
}

impl PoolError {
    fn from_cause(cause: impl ToString) -> Self {
        Self::JobFailed { cause: cause.to_string() }
    }
}

/// How a job is admitted to the queue of a pool.
#[derive(Clone)]
pub enum QueuePolicy {
    /// The job needs a queue slot, and fails with [`PoolError::QueueFull`] if there is none.
    Reject,
    /// Like `Reject`, but all jobs of one request share one slot per pool until the request ends.
    Batch(BatchPermits),
    /// The job needs no slot. For background work and for an admin's changes to issuers.
    Wait,
}

/// The queue slots of a batch. They are released when the last clone is dropped.
#[derive(Clone, Default)]
pub struct BatchPermits(Arc<Mutex<Vec<OwnedSemaphorePermit>>>);

pub struct SigningPool {
    /// For jobs of up to seconds: RSA key generation and key derivation from passphrases.
    pub long_jobs: BlockingPool,
    /// For jobs of milliseconds: RSA signatures and revocation lists.
    pub short_jobs: BlockingPool,
}

impl Default for SigningPool {
    fn default() -> Self {
        let core_count = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            long_jobs: BlockingPool::new(core_count.div_ceil(2), LONG_JOB_QUEUE_SLOTS_PER_THREAD),
            short_jobs: BlockingPool::new(core_count, SHORT_JOB_QUEUE_SLOTS_PER_THREAD),
        }
    }
}

impl SigningPool {
    /// Generates an RSA key in the pool, and any other key on the current thread.
    pub async fn generate_key(
        &self,
        algorithm: KeyAlgorithm,
        policy: &QueuePolicy,
    ) -> Result<error::Result<PrivateKey>, PoolError> {
        let job = move || PrivateKey::generate(algorithm);
        if algorithm.key_type().is_cpu_intensive() { self.long_jobs.run(policy, job).await } else { Ok(job()) }
    }

    /// Runs `job` in the pool if `key_type` is CPU-intensive, and otherwise on the current thread.
    pub async fn run_signing_job<T: Send + 'static>(
        &self,
        key_type: KeyType,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, PoolError> {
        if key_type.is_cpu_intensive() { self.short_jobs.run(&QueuePolicy::Reject, job).await } else { Ok(job()) }
    }
}

pub struct BlockingPool {
    threads: Arc<Semaphore>,
    queue_slots: Arc<Semaphore>,
    /// Limits the `Batch` and `Wait` jobs that wait for a thread, so that they cannot starve single requests.
    low_priority_slots: Semaphore,
}

impl BlockingPool {
    fn new(thread_count: usize, queue_slots_per_thread: usize) -> Self {
        Self {
            threads: Arc::new(Semaphore::new(thread_count)),
            queue_slots: Arc::new(Semaphore::new(thread_count * queue_slots_per_thread)),
            low_priority_slots: Semaphore::new(thread_count),
        }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        policy: &QueuePolicy,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, PoolError> {
        if let QueuePolicy::Batch(permits) = policy {
            self.reserve_batch_slot(permits)?;
        }
        let (_queue_slot, _low_priority_slot) = match policy {
            QueuePolicy::Reject => (Some(self.try_acquire_queue_slot()?), None),
            _ => (None, Some(self.low_priority_slots.acquire().await.map_err(PoolError::from_cause)?)),
        };
        let thread_permit = self.threads.clone().acquire_owned().await.map_err(PoolError::from_cause)?;
        let task = tokio::task::spawn_blocking(move || {
            // The job owns the permit, because it runs to completion even if the client disconnects.
            let _thread_permit = thread_permit;
            job()
        });
        task.await.map_err(PoolError::from_cause)
    }

    fn reserve_batch_slot(&self, permits: &BatchPermits) -> Result<(), PoolError> {
        let mut permits = permits.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !permits.iter().any(|permit| Arc::ptr_eq(permit.semaphore(), &self.queue_slots)) {
            permits.push(self.try_acquire_queue_slot()?);
        }
        Ok(())
    }

    fn try_acquire_queue_slot(&self) -> Result<OwnedSemaphorePermit, PoolError> {
        self.queue_slots.clone().try_acquire_owned().map_err(|_| PoolError::QueueFull)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_batch_keeps_one_queue_slot_until_it_is_dropped() {
        let (pool, batch) = (BlockingPool::new(1, 1), QueuePolicy::Batch(BatchPermits::default()));
        assert_eq!(pool.run(&batch, || 1).await, Ok(1));
        assert_eq!(pool.run(&batch, || 2).await, Ok(2));
        assert_eq!(pool.run(&QueuePolicy::Reject, || 3).await, Err(PoolError::QueueFull));
        assert_eq!(pool.run(&QueuePolicy::Wait, || 4).await, Ok(4));
        drop(batch);
        assert_eq!(pool.run(&QueuePolicy::Reject, || 5).await, Ok(5));
    }
}
