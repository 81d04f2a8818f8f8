//! The times in CRLs and OCSP responses.

use crate::spec::{Duration, Instant};

const BACKDATE: Duration = Duration::seconds(60);

/// Backdated like a certificate, for verifiers whose clocks are behind, but not to before a listed revocation.
pub fn compute_this_update(now: Instant, revocation_times: impl Iterator<Item = Instant>) -> Instant {
    revocation_times.fold(now.minus(BACKDATE), Instant::max).min(now)
}

/// Replaces a `revoked_at` that a fast clock recorded, because Java accepts a certificate until that time.
pub fn clamp_revocation_time(revoked_at: Instant, now: Instant) -> Instant {
    if revoked_at > now { now.minus(BACKDATE) } else { revoked_at }
}
