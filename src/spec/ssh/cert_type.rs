//! The two types of SSH certificate.

use crate::spec::{Duration, keyword_schema, keywords};

keywords! {
    CertType { User = "user", Host = "host" }
}
keyword_schema!(CertType, "SshCertificateType");

impl CertType {
    pub fn default_lifetime(self) -> Duration {
        match self {
            Self::User => Duration::hours(16),
            Self::Host => Duration::days(30),
        }
    }
}
