//! An authenticated caller, and the stored resource that its rights depend on.

use std::sync::Arc;

use zeroize::Zeroizing;

use crate::auth::Caller;
use crate::spec::{Digest, Instant};
use crate::store::Precondition;

#[derive(Clone)]
pub struct Identity {
    pub caller: Arc<Caller>,
    /// `None` for the server itself.
    pub source: Option<Arc<IdentitySource>>,
}

/// A token or a provisioner, as it was read.
pub struct IdentitySource {
    pub uid: Option<String>,
    pub expires_at: Option<Instant>,
    /// Satisfied while the resource is unchanged.
    pub precondition: Arc<Precondition>,
}

/// What a caller presented, kept so that it can be authenticated again after a token or provisioner has changed.
#[derive(Clone)]
pub struct Proof {
    pub secret_hash: Digest,
    pub jwt: Option<Arc<Zeroizing<String>>>,
}
