//! CRLs, one per issuer key. The signed bytes are stored, so all replicas serve the same CRL.

use std::sync::Arc;

use super::crl_scope::CrlScopes;
use super::file_cache::{BuiltFile, FileCache, PublishedFile};
use super::this_update::{clamp_revocation_time, compute_this_update};
use crate::pki::x509::{Certificate, CrlTemplate, crl_to_pem};
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::issued::REVOCATION_LISTED_AFTER_EXPIRY;
use crate::service::issuers::{Issuer, IssuerKey, IssuerSnapshot, KeyState};
use crate::service::locks::KeyedLocks;
use crate::service::retry::{commit, retry_on_conflict};
use crate::spec::{Digest, Duration, Instant};
use crate::store::{Kind, RevocationState, Store, StoredCrl, Write};

const CRL_LIFETIME: Duration = Duration::days(7);
const REFRESH_INTERVAL: Duration = Duration::days(1);
/// While no new CRL can be stored, as on a full disk, a complete CRL is served until one day before it expires.
const MAX_STALE_AGE: Duration = Duration::days(6);

pub struct CrlPublisher {
    store: Arc<Store>,
    clock: Clock,
    cache: FileCache,
    scopes: CrlScopes,
    signing_locks: KeyedLocks<String>,
}

/// What determines the content of a CRL, apart from the revocations and the time.
struct CrlSource<'a> {
    key: &'a Arc<IssuerKey>,
    /// Every key that has the subject of `key`. A CRL lists the revocations of all of them, because GnuTLS and Java
    /// may apply it to any certificate with its issuer name.
    listed_keys: Vec<&'a str>,
    scope: Vec<String>,
}

impl<'a> CrlSource<'a> {
    fn new(snapshot: &'a IssuerSnapshot, key: &'a Arc<IssuerKey>) -> Self {
        let subject = key.certificate().map(Certificate::subject_text).unwrap_or_default();
        let has_subject = |other: &&Arc<IssuerKey>| {
            other.certificate().is_some_and(|certificate| certificate.subject_text().eq_ignore_ascii_case(subject))
        };
        let keys = snapshot.by_name(Kind::X509).values().flat_map(|issuer| &issuer.keys);
        Self { key, listed_keys: keys.filter(has_subject).map(|key| key.id()).collect(), scope: Vec::new() }
    }

    /// Returns the id under which the CRL is stored. CRLs with different scopes are stored separately.
    fn compute_id(&self) -> String {
        if self.scope.is_empty() {
            return self.key.id().into();
        }
        format!("{}/{:.16}", self.key.id(), Digest::of(self.scope.join(" ").as_bytes()).to_string())
    }
}

impl CrlPublisher {
    pub fn new(store: &Arc<Store>, clock: &Clock) -> Self {
        Self {
            store: store.clone(),
            clock: clock.clone(),
            cache: FileCache::default(),
            scopes: CrlScopes::new(store, clock),
            signing_locks: KeyedLocks::default(),
        }
    }

    /// Returns the CRLs of all trusted keys of `issuer`, in PEM.
    pub async fn get_bundle(&self, snapshot: &IssuerSnapshot, issuer: &Issuer) -> Result<PublishedFile> {
        issuer.active_key()?;
        let (mut crls, mut unscoped_crls) = (Vec::new(), Vec::new());
        for key in issuer.keys.iter().filter(|key| key.state() != KeyState::Retired && key.certificate().is_some()) {
            let source = CrlSource::new(snapshot, key);
            let scope = if source.listed_keys.len() > 1 { self.scopes.find_scope(key).await? } else { None };
            // OpenSSL also looks up a root's own certificate, which has no distribution point.
            if scope.is_none() || key.is_trust_anchor() {
                unscoped_crls.push(self.load_crl(&source).await?);
            }
            if let Some(scope) = scope {
                crls.push(self.load_crl(&CrlSource { scope, ..source }).await?);
            }
        }
        // webpki uses the first CRL that matches, and one without a scope matches every certificate.
        crls.extend(unscoped_crls);
        let source_version = crls.iter().map(|crl| crl.digest.to_string()).collect();
        let build = || async {
            let pem: String = crls.iter().map(|crl| crl_to_pem(&crl.content)).collect();
            Ok(BuiltFile { content: pem.into(), expires_at: Instant::MAX })
        };
        self.cache.get_or_build(format!("bundle/{}", issuer.name), source_version, &self.clock, build).await
    }

    /// Returns a DER CRL that lists every revocation that was committed before this call.
    pub async fn get_crl(&self, snapshot: &IssuerSnapshot, key: &Arc<IssuerKey>) -> Result<PublishedFile> {
        self.load_crl(&CrlSource::new(snapshot, key)).await
    }

    async fn load_crl(&self, source: &CrlSource<'_>) -> Result<PublishedFile> {
        let id = &source.compute_id();
        let RevocationState { version: min_version, crl: mut first_read } =
            self.store.get_revocation_state(id, &source.listed_keys).await?;
        retry_on_conflict(id, || {
            let fresh = first_read.take().filter(|crl| self.is_usable(crl, min_version, REFRESH_INTERVAL));
            async move {
                let crl = match fresh {
                    Some(crl) => crl,
                    None => self.refresh(id, source, min_version).await?,
                };
                let load = || async {
                    // The CRL is missing if a newer one has just replaced it.
                    let content = self.store.find_crl(id, crl.number).await?.ok_or(Error::WriteConflict)?;
                    Ok(BuiltFile { content, expires_at: Instant::MAX })
                };
                self.cache.get_or_build(format!("crl/{id}"), crl.number.to_string(), &self.clock, load).await
            }
        })
        .await
    }

    fn is_usable(&self, crl: &StoredCrl, min_version: i64, max_age: Duration) -> bool {
        crl.version >= min_version
            && self.clock.now() < crl.signed_at.plus(max_age)
            && !self.clock.is_future(crl.signed_at)
    }

    /// Signs a CRL, unless a concurrent request has already done so.
    async fn refresh(&self, id: &str, source: &CrlSource<'_>, min_version: i64) -> Result<StoredCrl> {
        let _guard = self.signing_locks.lock(id.into()).await;
        let state = self.store.get_revocation_state(id, &source.listed_keys).await?;
        let find_usable = |max_age| state.crl.filter(|crl| self.is_usable(crl, min_version, max_age));
        if let Some(crl) = find_usable(REFRESH_INTERVAL) {
            return Ok(crl);
        }
        match self.sign_and_store(id, source, &state).await {
            // Another replica stored its CRL first, and the next attempt serves that one.
            Err(Error::WriteConflict) => Err(Error::WriteConflict),
            result => result.or_else(|error| find_usable(MAX_STALE_AGE).ok_or(error)),
        }
    }

    /// `state` is read before the revocations, so the CRL lists at least those of `state.version`.
    async fn sign_and_store(&self, id: &str, source: &CrlSource<'_>, state: &RevocationState) -> Result<StoredCrl> {
        let cutoff = self.clock.settled_now().minus(REVOCATION_LISTED_AFTER_EXPIRY);
        let mut revoked = self.store.list_revocations(&source.listed_keys, cutoff).await?.entries;
        let (key, now) = (source.key, self.clock.now());
        for entry in &mut revoked {
            entry.revoked_at = clamp_revocation_time(entry.revoked_at, now);
        }
        let previous_number = state.crl.map_or(0, |crl| crl.number);
        // Numbers follow the clock, so they still increase after an old backup is restored (RFC 5280 section 5.2.3).
        let number = (previous_number + 1).max(now.unix() * 1000);
        let this_update = compute_this_update(now, revoked.iter().map(|entry| entry.revoked_at));
        let next_update = this_update.plus(CRL_LIFETIME);
        let template = CrlTemplate {
            number: number.unsigned_abs(),
            this_update,
            next_update,
            revoked,
            scope: source.scope.clone(),
        };
        let issuer_key = key.clone();
        let der =
            key.backend().sign_large(move |signer| Ok(issuer_key.authority()?.sign_crl(template, signer)?)).await?;
        let crl = StoredCrl { number, version: state.version, signed_at: now };
        let mut write = Write::default();
        write.replace_crl(id, previous_number, crl, &der);
        commit(&self.store, write).await?;
        Ok(crl)
    }
}
