//! The unauthenticated revocation endpoints of an issuer.

use std::sync::Arc;

use super::crl::CrlPublisher;
use super::file_cache::PublishedFile;
use super::krl::KrlPublisher;
use super::ocsp::{OcspResponder, OcspResponse};
use crate::service::clock::Clock;
use crate::service::error::Result;
use crate::service::issuers::IssuerRegistry;
use crate::spec::Name;
use crate::store::{Kind, Store};

pub struct RevocationPublisher {
    registry: Arc<IssuerRegistry>,
    crls: CrlPublisher,
    krls: KrlPublisher,
    ocsp: OcspResponder,
}

#[derive(Clone, Copy)]
pub enum CrlSelector<'a> {
    /// The active key's CRL, in DER.
    ActiveKey,
    /// The CRL of the key with this id, even a retired one, in DER.
    Key(&'a str),
    /// The CRLs of all trusted keys, in PEM.
    AllTrustedKeys,
}

impl RevocationPublisher {
    pub(in crate::service) fn new(store: &Arc<Store>, clock: &Clock, registry: &Arc<IssuerRegistry>) -> Self {
        Self {
            registry: registry.clone(),
            crls: CrlPublisher::new(store, clock),
            krls: KrlPublisher::new(store, clock),
            ocsp: OcspResponder::new(store, clock, registry),
        }
    }

    pub async fn get_crl(&self, issuer: &Name, selector: CrlSelector<'_>) -> Result<PublishedFile> {
        let snapshot = self.registry.load_current().await?;
        let issuer = snapshot.require(Kind::X509, issuer)?;
        match selector {
            CrlSelector::ActiveKey => self.crls.get_crl(&snapshot, issuer.active_key()?).await,
            CrlSelector::Key(id) => self.crls.get_crl(&snapshot, issuer.require_key(id)?).await,
            CrlSelector::AllTrustedKeys => self.crls.get_bundle(&snapshot, issuer).await,
        }
    }

    pub async fn get_krl(&self, issuer: &Name) -> Result<PublishedFile> {
        self.krls.get_krl(self.registry.load_current().await?.require(Kind::Ssh, issuer)?).await
    }

    pub async fn respond_to_ocsp(&self, issuer: &Name, request: &[u8]) -> Result<OcspResponse> {
        self.ocsp.respond(issuer, request).await
    }
}
