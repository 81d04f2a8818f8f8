//! Fits the connection limit to the process's limit on open files.

use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};

use super::listener::MAX_SHED_CONNECTIONS;

pub const MAX_METRICS_CONNECTIONS: usize = 32;
/// Reserved for the database, for the connections that both listeners are shedding, and for metrics connections.
const RESERVED_DESCRIPTORS: u64 = (128 + 2 * MAX_SHED_CONNECTIONS + MAX_METRICS_CONNECTIONS) as u64;

/// Raises `RLIMIT_NOFILE` as far as `max_connections` requires, and returns the number of connections that it allows.
pub fn reserve_connection_descriptors(max_connections: u32) -> nix::Result<usize> {
    let requested_count = u64::from(max_connections);
    let (soft_limit, hard_limit) = getrlimit(RLIMIT_NOFILE)?;
    let raised_limit = soft_limit.max(hard_limit.min(requested_count + RESERVED_DESCRIPTORS));
    let file_limit = setrlimit(RLIMIT_NOFILE, raised_limit, hard_limit).map_or(soft_limit, |()| raised_limit);
    let allowed_count = requested_count.min(file_limit.saturating_sub(RESERVED_DESCRIPTORS).max(file_limit / 4));
    if allowed_count < requested_count {
        tracing::warn!(
            connections = allowed_count,
            files = file_limit,
            "the limit on open files allows fewer connections than --max-connections"
        );
    }
    Ok(allowed_count as usize)
}
