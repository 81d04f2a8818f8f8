//! A semaphore whose permits are bytes of memory.

use tokio::sync::watch;

/// Waiters are not queued in order, so a large request that is waiting does not block smaller ones.
pub struct MemoryBudget {
    capacity: usize,
    used_bytes: watch::Sender<usize>,
}

/// Returns its bytes to the budget when it is dropped.
pub struct MemoryPermit {
    bytes: usize,
    used_bytes: watch::Sender<usize>,
}

impl MemoryBudget {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, used_bytes: watch::Sender::new(0) }
    }

    /// `bytes` is capped at three quarters of the capacity, so the largest requests run one at a time and leave
    /// capacity for small ones.
    pub fn try_acquire(&self, bytes: usize) -> Option<MemoryPermit> {
        let bytes = bytes.min(self.capacity / 4 * 3);
        let mut acquired = false;
        self.used_bytes.send_if_modified(|used_bytes| {
            acquired = *used_bytes + bytes <= self.capacity;
            *used_bytes += if acquired { bytes } else { 0 };
            // Waiters only need to be notified when memory is released.
            false
        });
        acquired.then(|| MemoryPermit { bytes, used_bytes: self.used_bytes.clone() })
    }

    pub async fn acquire(&self, bytes: usize) -> MemoryPermit {
        let mut releases = self.used_bytes.subscribe();
        loop {
            if let Some(permit) = self.try_acquire(bytes) {
                return permit;
            }
            // This cannot fail, because `self` owns a sender.
            let _ = releases.changed().await;
        }
    }

    /// Accounts for memory that is already allocated, even if that exceeds the capacity.
    pub fn force_acquire(&self, bytes: usize) -> MemoryPermit {
        self.used_bytes.send_modify(|used_bytes| *used_bytes += bytes);
        MemoryPermit { bytes, used_bytes: self.used_bytes.clone() }
    }
}

impl Drop for MemoryPermit {
    fn drop(&mut self) {
        self.used_bytes.send_modify(|used_bytes| *used_bytes -= self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::MemoryBudget;

    #[test]
    fn waiting_large_request_does_not_block_small_requests() {
        let budget = MemoryBudget::new(100);
        let first = budget.try_acquire(1000);
        let mut second = Box::pin(budget.acquire(1000));
        assert!(first.is_some() && (&mut second).now_or_never().is_none());
        assert!(budget.try_acquire(26).is_none() && budget.try_acquire(25).is_some());
        drop(first);
        assert!(second.now_or_never().is_some());
    }

    #[test]
    fn try_acquire_fails_while_capacity_is_exceeded() {
        let budget = MemoryBudget::new(100);
        let forced_permit = budget.force_acquire(101);
        assert!(budget.try_acquire(0).is_none());
        drop(forced_permit);
        assert!(budget.try_acquire(75).is_some());
    }
}
