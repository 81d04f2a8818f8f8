//! The counters in the `meta` table, which tell a replica whether its caches are still valid.

use crate::store::error::Result;
use crate::store::sql::Row;

/// A counter that increases with every change to one group of rows.
pub type Epoch = i64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epochs {
    /// Covers tokens, policies and provisioners.
    pub access: Epoch,
    /// Covers issuers and the master key.
    pub issuers: Epoch,
    /// Covers compromise reports. Zero until the first key is reported.
    pub compromises: Epoch,
}

impl Epochs {
    pub(in crate::store) fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { access: row.read()?, issuers: row.read()?, compromises: row.read()? })
    }
}
