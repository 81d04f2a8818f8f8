//! Caches public files. Anyone can request them, so a file is rebuilt only when its source data has changed.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use crate::service::clock::Clock;
use crate::service::error::Result;
use crate::service::locks::KeyedLocks;
use crate::spec::{Digest, Instant};

#[derive(Clone)]
pub struct PublishedFile {
    pub content: Bytes,
    pub digest: Digest,
}

impl From<Vec<u8>> for PublishedFile {
    fn from(content: Vec<u8>) -> Self {
        Self { digest: Digest::of(&content), content: content.into() }
    }
}

pub struct BuiltFile {
    pub content: Vec<u8>,
    /// When the content becomes outdated even though the source data is unchanged.
    pub expires_at: Instant,
}

#[derive(Default)]
pub struct FileCache {
    entries: Mutex<HashMap<String, CacheEntry>>,
    build_locks: KeyedLocks<String>,
}

struct CacheEntry {
    source_version: String,
    built_at: Instant,
    expires_at: Instant,
    file: PublishedFile,
}

impl FileCache {
    /// Returns the file under `key` if it was built from `source_version`, has not expired and is not dated in the
    /// future. Otherwise builds it, once for all concurrent requests.
    pub async fn get_or_build<F: Future<Output = Result<BuiltFile>>>(
        &self,
        key: String,
        source_version: String,
        clock: &Clock,
        build: impl FnOnce() -> F,
    ) -> Result<PublishedFile> {
        let find_current = || {
            let is_current = |entry: &&CacheEntry| {
                entry.source_version == source_version
                    && clock.settled_now() < entry.expires_at
                    && !clock.is_future(entry.built_at)
            };
            self.lock_entries().get(&key).filter(is_current).map(|entry| entry.file.clone())
        };
        if let Some(file) = find_current() {
            return Ok(file);
        }
        let _guard = self.build_locks.lock(key.clone()).await;
        if let Some(file) = find_current() {
            return Ok(file);
        }
        let built_at = clock.now();
        let BuiltFile { content, expires_at } = build().await?;
        let file = PublishedFile::from(content);
        self.lock_entries().insert(key, CacheEntry { source_version, built_at, expires_at, file: file.clone() });
        Ok(file)
    }

    fn lock_entries(&self) -> MutexGuard<'_, HashMap<String, CacheEntry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
