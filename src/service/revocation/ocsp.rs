//! The OCSP responder. A response to a request without a nonce is cached, as in RFC 5019.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::{try_join, try_join_all};

use super::this_update::{clamp_revocation_time, compute_this_update};
use crate::pki::x509::ocsp::{self, CertStatus, ErrorStatus, Request, ResponseTemplate, SingleResponse};
use crate::pki::x509::{Authority, Certificate};
use crate::service::clock::Clock;
use crate::service::error::Result;
use crate::service::issuers::{IssuerKey, IssuerRegistry};
use crate::spec::{Duration, Instant, Name};
use crate::store::{IssuedCertificate, Kind, Revocation, Store};

const RESPONSE_LIFETIME: Duration = Duration::days(1);
const REFRESH_INTERVAL: Duration = Duration::hours(1);
const MAX_CACHED_RESPONSES: u64 = 10_000;

pub struct OcspResponder {
    store: Arc<Store>,
    clock: Clock,
    registry: Arc<IssuerRegistry>,
    /// The key includes the statuses that were just read from the database, so a cached response is never stale.
    cache: moka::sync::Cache<Vec<SingleResponse>, SignedResponse>,
}

#[derive(Clone)]
struct SignedResponse {
    signed_at: Instant,
    this_update: Instant,
    der: Bytes,
}

pub struct OcspResponse {
    pub der: Bytes,
    /// `None` if the response must not be cached, because it is an error or has a nonce.
    pub validity: Option<OcspValidity>,
}

pub struct OcspValidity {
    pub this_update: Instant,
    pub next_update: Instant,
    /// The number of seconds until the response is signed again.
    pub max_age_seconds: i64,
}

impl From<ErrorStatus> for OcspResponse {
    fn from(status: ErrorStatus) -> Self {
        Self { der: ocsp::encode_error_response(status).into(), validity: None }
    }
}

impl OcspResponder {
    pub fn new(store: &Arc<Store>, clock: &Clock, registry: &Arc<IssuerRegistry>) -> Self {
        let cache = moka::sync::Cache::new(MAX_CACHED_RESPONSES);
        Self { store: store.clone(), clock: clock.clone(), registry: registry.clone(), cache }
    }

    pub async fn respond(&self, issuer: &Name, request: &[u8]) -> Result<OcspResponse> {
        let Request { cert_ids, nonce } = ocsp::parse_request(request).unwrap_or_default();
        let lookups = cert_ids.iter().map(|id| async { Ok(self.store.find_by_serial(Kind::X509, id.serial()).await?) });
        let (snapshot, certificates) = try_join(self.registry.load_current(), try_join_all(lookups)).await?;
        let keys = &snapshot.require(Kind::X509, issuer)?.keys;
        if cert_ids.is_empty() {
            return Ok(ErrorStatus::MalformedRequest.into());
        }
        let matches_all = |authority: &Authority| cert_ids.iter().all(|id| id.matches_issuer(authority));
        let Some(key) = keys.iter().rev().find(|key| key.authority().is_ok_and(matches_all)) else {
            return Ok(ErrorStatus::Unauthorized.into());
        };
        let statuses = certificates.into_iter().map(|issued| get_status(key, issued));
        let responses: Vec<_> =
            cert_ids.into_iter().zip(statuses).map(|(cert_id, status)| SingleResponse { cert_id, status }).collect();
        let now = self.clock.now();
        if nonce.is_some() {
            return Ok(OcspResponse { der: sign_response(key, responses, nonce, now).await?.der, validity: None });
        }
        let is_fresh = |cached: &SignedResponse| {
            now < cached.signed_at.plus(REFRESH_INTERVAL) && !self.clock.is_future(cached.signed_at)
        };
        let SignedResponse { signed_at, this_update, der } = match self.cache.get(&responses).filter(is_fresh) {
            Some(cached) => cached,
            None => {
                let signed = sign_response(key, responses.clone(), None, now).await?;
                self.cache.insert(responses, signed.clone());
                signed
            }
        };
        let max_age_seconds = signed_at.min(now).plus(REFRESH_INTERVAL).unix() - now.unix();
        let validity = OcspValidity { this_update, next_update: this_update.plus(RESPONSE_LIFETIME), max_age_seconds };
        Ok(OcspResponse { der, validity: Some(validity) })
    }
}

fn get_status(key: &IssuerKey, issued: Option<IssuedCertificate>) -> CertStatus {
    match issued.filter(|issued| issued.row.issuer_key.as_deref() == Some(key.id())).map(|issued| issued.revocation) {
        None => CertStatus::Unknown,
        Some(None) => CertStatus::Good,
        Some(Some(Revocation { revoked_at, reason })) => CertStatus::Revoked { revoked_at, reason },
    }
}

async fn sign_response(
    key: &Arc<IssuerKey>,
    mut responses: Vec<SingleResponse>,
    nonce: Option<Vec<u8>>,
    now: Instant,
) -> Result<SignedResponse> {
    let mut revocation_times = Vec::new();
    for response in &mut responses {
        if let CertStatus::Revoked { revoked_at, .. } = &mut response.status {
            *revoked_at = clamp_revocation_time(*revoked_at, now);
            revocation_times.push(*revoked_at);
        }
    }
    let this_update = compute_this_update(now, revocation_times.into_iter());
    let (next_update, issuer_key) = (this_update.plus(RESPONSE_LIFETIME), key.clone());
    key.backend()
        .sign(move |signer| {
            // Apache sends a nonce, and looks for the signer only in the response. Go's client sends none, and rejects
            // a response that includes the issuer's certificate.
            let chain =
                issuer_key.certificate().map(Certificate::der).into_iter().chain(issuer_key.intermediates().skip(1));
            let certificates = &if nonce.is_some() { chain.collect() } else { Vec::new() };
            let template = ResponseTemplate {
                responses: &responses,
                this_update,
                next_update,
                nonce: nonce.as_deref(),
                certificates,
            };
            let der = ocsp::sign_response(issuer_key.authority()?, &template, signer)?.into();
            Ok(SignedResponse { signed_at: now, this_update, der })
        })
        .await
}
