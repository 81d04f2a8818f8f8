//! The state that a dry run of several resources accumulates.

use std::collections::HashMap;
use std::sync::Arc;

use crate::policy::Policy;
use crate::service::issuers::IssuerSnapshot;
use crate::spec::Name;

/// The issuers and policies that earlier entries of a dry run would have written. They override the stored ones.
#[derive(Default)]
pub struct DryRunState {
    pub issuers: Option<Arc<IssuerSnapshot>>,
    pub policies: HashMap<Name, Arc<Policy>>,
}
