//! IP networks, as used in name constraints and in SSH's `source-address`.

use std::net::IpAddr;

use ipnet::IpNet;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NetworkError {
    #[error("is not an IP address or a network such as 10.0.0.0/8")]
    Malformed,
    #[error("{network} has bits set beyond its prefix: the network is {}", network.trunc())]
    HostBitsSet { network: IpNet },
}

/// Parses a CIDR network. A bare address is a network with a full-length prefix.
pub fn parse_network(text: &str) -> Result<IpNet, NetworkError> {
    let network = text.parse::<IpAddr>().map(IpNet::from).or_else(|_| text.parse::<IpNet>());
    let network = network.map_err(|_| NetworkError::Malformed)?;
    if network == network.trunc() { Ok(network) } else { Err(NetworkError::HostBitsSet { network }) }
}
