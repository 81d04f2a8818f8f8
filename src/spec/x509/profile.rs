//! The contents of an X.509 certificate other than its key, issuer and validity.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::extension::Extension;
use super::san::San;
use super::subject::Subject;
use super::usage::{ExtendedKeyUsage, KeyUsage};
use crate::spec::Duration;

pub const DEFAULT_LIFETIME: Duration = Duration::days(90);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub subject: Subject,
    pub sans: BTreeSet<San>,
    pub usages: BTreeSet<ExtendedKeyUsage>,
    pub key_usages: BTreeSet<KeyUsage>,
    pub extensions: BTreeSet<Extension>,
}
