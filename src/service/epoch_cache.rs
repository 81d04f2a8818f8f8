//! A cached value that is valid for one epoch. Every request reads the epochs from the database, so the cache never
//! returns a stale value.

use std::sync::{Arc, PoisonError, RwLock};

use super::error::Result;
use crate::store::Epoch;

pub struct EpochCache<T> {
    cached: RwLock<Option<Versioned<T>>>,
    load_lock: tokio::sync::Mutex<()>,
}

pub struct Versioned<T> {
    pub epoch: Epoch,
    pub value: Arc<T>,
}

impl<T> EpochCache<T> {
    /// `load` may return the value of a later epoch than `epoch`.
    pub async fn get_or_load<F>(&self, epoch: Epoch, load: impl FnOnce() -> F) -> Result<Arc<T>>
    where
        F: Future<Output = Result<Versioned<T>>>,
    {
        if let Some(value) = self.get(epoch) {
            return Ok(value);
        }
        let _guard = self.load_lock.lock().await;
        if let Some(value) = self.get(epoch) {
            return Ok(value);
        }
        let loaded = Box::pin(load()).await?;
        let value = loaded.value.clone();
        *self.cached.write().unwrap_or_else(PoisonError::into_inner) = Some(loaded);
        Ok(value)
    }

    fn get(&self, epoch: Epoch) -> Option<Arc<T>> {
        let cached = self.cached.read().unwrap_or_else(PoisonError::into_inner);
        cached.as_ref().filter(|cached| cached.epoch == epoch).map(|cached| cached.value.clone())
    }
}

impl<T> Default for EpochCache<T> {
    fn default() -> Self {
        Self { cached: RwLock::default(), load_lock: tokio::sync::Mutex::default() }
    }
}
