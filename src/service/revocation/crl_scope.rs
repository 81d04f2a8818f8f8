//! Computes the issuing distribution point of a CRL (RFC 5280 section 5.2.5).
//!
//! Java and webpki select a CRL by issuer name and distribution point, and fail if another key signed it. When keys
//! share a subject, only the distribution point distinguishes their CRLs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::pki::x509::find_distribution_point;
use crate::service::clock::Clock;
use crate::service::error::Result;
use crate::service::issuers::IssuerKey;
use crate::spec::{Duration, Instant};
use crate::store::Store;

/// A scan reads every unexpired certificate of the key. New certificates have its alias, so a scope stays valid.
const SCAN_INTERVAL: Duration = Duration::days(1);

pub struct CrlScopes {
    store: Arc<Store>,
    clock: Clock,
    scans: tokio::sync::Mutex<HashMap<String, Scan>>,
}

struct Scan {
    scanned_at: Instant,
    scope: Option<Vec<String>>,
}

impl CrlScopes {
    pub fn new(store: &Arc<Store>, clock: &Clock) -> Self {
        Self { store: store.clone(), clock: clock.clone(), scans: Default::default() }
    }

    /// Returns URIs that cover every unexpired certificate that `key` signed. Returns `None` if some certificate may
    /// have no distribution point, because OpenSSL would then find no CRL for it.
    pub async fn find_scope(&self, key: &IssuerKey) -> Result<Option<Vec<String>>> {
        // An imported key may have signed certificates that this server does not know.
        let Some(alias) = key.revocation_urls().crl_alias.as_ref().filter(|_| !key.is_imported()) else {
            return Ok(None);
        };
        let (mut scans, now) = (self.scans.lock().await, self.clock.settled_now());
        let is_current =
            |scan: &&Scan| !self.clock.is_future(scan.scanned_at) && now < scan.scanned_at.plus(SCAN_INTERVAL);
        if let Some(scan) = scans.get(key.id()).filter(is_current) {
            return Ok(scan.scope.clone());
        }
        let mut uris = BTreeSet::from([Some(alias.clone())]);
        let collect_uri = |certificate: Vec<u8>| -> Result<()> {
            uris.insert(find_distribution_point(&certificate)?);
            Ok(())
        };
        self.store.for_each_certificate(key.id(), now, collect_uri).await?;
        let scope: Option<Vec<_>> = uris.into_iter().collect();
        scans.insert(key.id().into(), Scan { scanned_at: now, scope: scope.clone() });
        Ok(scope)
    }
}
