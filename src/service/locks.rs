//! In-process locks by key. They only avoid duplicate work; correctness depends on the store's preconditions.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::OwnedMutexGuard;

/// Unused entries are removed when the map is about to grow beyond this size.
const MIN_CLEANUP_SIZE: usize = 1024;

/// One lock per key. A lock exists only while it is held or awaited.
pub struct KeyedLocks<K>(Mutex<HashMap<K, Weak<tokio::sync::Mutex<()>>>>);

pub struct LockGuard {
    _guard: OwnedMutexGuard<()>,
    /// Another task held the lock first, so state that was read before locking may be stale.
    pub was_contended: bool,
}

impl<K: Eq + Hash> KeyedLocks<K> {
    pub async fn lock(&self, key: K) -> LockGuard {
        let lock = {
            let mut locks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if locks.len() >= MIN_CLEANUP_SIZE && locks.len() == locks.capacity() {
                locks.retain(|_, lock| lock.strong_count() > 0);
            }
            let entry = locks.entry(key).or_default();
            let lock = entry.upgrade().unwrap_or_default();
            *entry = Arc::downgrade(&lock);
            lock
        };
        match lock.clone().try_lock_owned() {
            Ok(guard) => LockGuard { _guard: guard, was_contended: false },
            Err(_) => LockGuard { _guard: lock.lock_owned().await, was_contended: true },
        }
    }
}

impl<K> Default for KeyedLocks<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
