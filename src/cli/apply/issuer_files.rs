//! Downloads the public files of issuers, once for all entries of a run.

use std::collections::HashMap;

use bytes::Bytes;
use reqwest::Method;
use serde::Deserialize;

use crate::cli::client::{Client, Problem, ResourceKind};
use crate::spec::Name;

pub struct IssuerFiles<'a> {
    client: &'a Client,
    downloads: HashMap<(ResourceKind, Name, &'static str), Result<Bytes, Problem>>,
    chain_crls: HashMap<Name, Bytes>,
}

#[derive(Deserialize)]
pub struct Lineage {
    /// The issuer, followed by its ancestors.
    issuers: Vec<Name>,
    /// The fingerprints of the current and former keys of the issuer and its ancestors.
    pub public_keys: Vec<String>,
}

impl<'a> IssuerFiles<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, downloads: HashMap::new(), chain_crls: HashMap::new() }
    }

    pub async fn fetch_file(
        &mut self,
        kind: ResourceKind,
        issuer: &Name,
        file_name: &'static str,
    ) -> Result<Bytes, Problem> {
        let key = (kind, issuer.clone(), file_name);
        if let Some(result) = self.downloads.get(&key) {
            return result.clone();
        }
        let request = self.client.build_request(Method::GET, kind.path(), &[issuer.as_str(), file_name], &[]);
        let result = self.client.fetch_bytes(request).await;
        self.downloads.insert(key, result.clone());
        result
    }

    pub async fn fetch_lineage(&mut self, kind: ResourceKind, issuer: &Name) -> Result<Lineage, Problem> {
        let json = self.fetch_file(kind, issuer, "lineage").await?;
        serde_json::from_slice(&json).map_err(|error| self.client.build_unexpected_response_error(error))
    }

    /// Returns the CRLs of `issuer` and its ancestors. nginx and PostgreSQL require one for every CA in a chain.
    pub async fn fetch_chain_crls(&mut self, issuer: &Name) -> Result<Bytes, Problem> {
        if let Some(pem) = self.chain_crls.get(issuer) {
            return Ok(pem.clone());
        }
        let mut pem = Vec::new();
        for name in self.fetch_lineage(ResourceKind::X509Issuer, issuer).await?.issuers {
            pem.extend_from_slice(&self.fetch_file(ResourceKind::X509Issuer, &name, "crl.pem").await?);
        }
        Ok(self.chain_crls.entry(issuer.clone()).or_insert(pem.into()).clone())
    }
}
