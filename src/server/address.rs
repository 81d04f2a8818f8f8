//! Resolves listen addresses.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::Context;

/// Returns the first socket address that the `host:port` string `address` resolves to.
pub async fn resolve_address(address: &str) -> anyhow::Result<SocketAddr> {
    tokio::net::lookup_host(address.trim()).await?.next().context("the hostname resolves to no address")
}

/// Returns the address that a client on this host connects to: an unspecified IP address becomes loopback.
pub fn to_connect_address(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
