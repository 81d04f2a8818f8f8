//! The `resources` table: issuers, policies, provisioners and tokens, each stored as one JSON record.

use crate::spec::{Name, keywords};
use crate::store::error::Result;
use crate::store::kind::Kind;
use crate::store::sql::Row;

keywords! {
    Collection {
        X509Issuers = "x509_issuer",
        SshIssuers = "ssh_issuer",
        Policies = "policy",
        Provisioners = "provisioner",
        Tokens = "token",
        AdminToken = "admin_token",
    }
}

impl Collection {
    pub fn for_issuers(kind: Kind) -> Self {
        match kind {
            Kind::X509 => Self::X509Issuers,
            Kind::Ssh => Self::SshIssuers,
        }
    }
}

pub struct ResourceRow {
    pub collection: Collection,
    pub name: Name,
    pub record: String,
}

impl ResourceRow {
    pub(in crate::store) fn from_row(collection: Collection, row: &mut Row) -> Result<Self> {
        Ok(Self { collection, name: row.parse()?, record: row.read()? })
    }
}
