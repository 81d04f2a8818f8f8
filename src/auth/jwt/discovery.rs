//! Fetches a provider's keys (OpenID Connect Discovery 1.0).

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, anyhow, ensure};
use reqwest::{Certificate, Client, redirect};
use serde_json::Value;
use url::{Host, Url};

use super::jwks::Jwks;
use crate::spec::json;

/// Covers both requests: the provider configuration and the JWK set.
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RESPONSE_BYTES: usize = 256 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DiscoveryConfig {
    pub issuer: String,
    /// In PEM. If empty, the system trust store is used.
    pub root_certificates: BTreeSet<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum IssuerUrlError {
    #[error("must be an https URL, or an http URL with a loopback host")]
    NotHttps,
    #[error("must have no userinfo, query or fragment")]
    UnexpectedComponent,
}

pub fn build_configuration_url(issuer: &str) -> Result<Url, IssuerUrlError> {
    let url = Url::parse(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')));
    match url.ok().filter(|url| url.scheme() == "https" || is_loopback_http(url)) {
        Some(url) if issuer.contains(['?', '#']) || url.authority().contains('@') => {
            Err(IssuerUrlError::UnexpectedComponent)
        }
        Some(url) => Ok(url),
        None => Err(IssuerUrlError::NotHttps),
    }
}

impl DiscoveryConfig {
    /// The error is only logged, never matched on or sent to a client.
    pub async fn fetch_jwks(&self) -> anyhow::Result<Jwks> {
        let result = tokio::time::timeout(FETCH_TIMEOUT, self.discover_jwks()).await;
        result.map_err(|_| anyhow!("discovery timed out after {FETCH_TIMEOUT:?}"))?
    }

    async fn discover_jwks(&self) -> anyhow::Result<Jwks> {
        let url = build_configuration_url(&self.issuer).context("invalid issuer")?;
        let client = self.build_client(&url).await?;
        let configuration = fetch_json(&client, &url).await.with_context(|| format!("cannot fetch {url}"))?;
        let get_member = |name| configuration.get(name).and_then(Value::as_str).unwrap_or_default();
        // OpenID Connect Discovery 1.0 section 4.3.
        ensure!(get_member("issuer") == self.issuer, "{url} has a different `issuer`: {:.200?}", get_member("issuer"));
        let jwks_url = Url::parse(get_member("jwks_uri")).with_context(|| format!("{url} has no valid `jwks_uri`"))?;
        let is_secure = jwks_url.scheme() == "https" || (is_loopback_http(&url) && is_loopback_http(&jwks_url));
        ensure!(is_secure, "{url} has a `jwks_uri` that is not https");
        let jwks = fetch_json(&client, &jwks_url).await.with_context(|| format!("cannot fetch {jwks_url}"))?;
        Jwks::parse_discovered(&jwks).with_context(|| format!("invalid JWK set at {jwks_url}"))
    }

    /// Fetches are rare, so each builds a client: startup does not load the trust store, and changes to it take effect.
    async fn build_client(&self, configuration_url: &Url) -> anyhow::Result<Client> {
        let mut builder = Client::builder().redirect(redirect::Policy::none()).user_agent(env!("CARGO_PKG_NAME"));
        if is_loopback(configuration_url) {
            builder = builder.no_proxy();
        }
        if !self.root_certificates.is_empty() {
            let roots = self.root_certificates.iter().map(|pem| Certificate::from_pem(pem.as_bytes()));
            builder = builder.tls_certs_only(roots.collect::<Result<Vec<_>, _>>()?);
        }
        Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
    }
}

async fn fetch_json(client: &Client, url: &Url) -> anyhow::Result<Value> {
    let mut response = client.get(url.clone()).send().await?;
    ensure!(response.status().is_success(), "the response status is {}", response.status());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        ensure!(body.len() + chunk.len() <= MAX_RESPONSE_BYTES, "the response body exceeds {MAX_RESPONSE_BYTES} bytes");
        body.extend_from_slice(&chunk);
    }
    json::parse(&body).context("the response body is not JSON")
}

fn is_loopback_http(url: &Url) -> bool {
    url.scheme() == "http" && is_loopback(url)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
