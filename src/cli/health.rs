//! `steadycert health`: a readiness probe for containers that have no other HTTP client.

use std::time::Duration;

use anyhow::{Context, ensure};

use super::serve::ListenArgs;
use crate::server::{resolve_address, to_connect_address};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

pub async fn check_health(ListenArgs { listen }: ListenArgs) -> anyhow::Result<()> {
    let address = resolve_address(&listen).await.with_context(|| format!("cannot use --listen {listen}"))?;
    let address = to_connect_address(address);
    // The certificate is not verified: it may cover only a public hostname, and the request contains no secret.
    let client =
        reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).timeout(REQUEST_TIMEOUT).build()?;
    let send_probe = |scheme| client.get(format!("{scheme}://{address}/readyz")).send();
    let result = match send_probe("http").await {
        // A TLS listener rejects plain HTTP with this status.
        Ok(response) if response.status() == reqwest::StatusCode::BAD_REQUEST => send_probe("https").await,
        result => result,
    };
    let status = result.with_context(|| format!("no response from {address}"))?.status();
    ensure!(status.is_success(), "{address} is not ready: {status}");
    println!("ready");
    Ok(())
}
