//! Revocation reasons.

use super::macros::{keyword_schema, keywords};

keywords! {
    /// The permanent reasons of RFC 5280 section 5.3.1.
    RevocationReason {
        Unspecified = "unspecified",
        KeyCompromise = "key_compromise",
        CaCompromise = "ca_compromise",
        AffiliationChanged = "affiliation_changed",
        Superseded = "superseded",
        CessationOfOperation = "cessation_of_operation",
        PrivilegeWithdrawn = "privilege_withdrawn",
    }
}

keyword_schema!(RevocationReason, "RevocationReason");

impl RevocationReason {
    /// The value of `CRLReason`.
    pub fn code(self) -> u8 {
        match self {
            Self::Unspecified => 0,
            Self::KeyCompromise => 1,
            Self::CaCompromise => 2,
            Self::AffiliationChanged => 3,
            Self::Superseded => 4,
            Self::CessationOfOperation => 5,
            Self::PrivilegeWithdrawn => 9,
        }
    }
}
