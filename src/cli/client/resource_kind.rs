//! The kinds of resource in the API.

// The variants are in dependency order: a resource refers only to its own kind or an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
pub enum ResourceKind {
    #[value(alias = "x509-issuers", alias = "issuer", alias = "issuers")]
    X509Issuer,
    #[value(alias = "ssh-issuers")]
    SshIssuer,
    #[value(alias = "policies")]
    Policy,
    #[value(alias = "provisioners")]
    Provisioner,
    #[value(alias = "tokens")]
    Token,
    X509,
    Ssh,
}

struct KindNames {
    path: &'static str,
    document_key: &'static str,
    display_name: &'static str,
}

impl ResourceKind {
    /// The kinds that a document can contain. Tokens are excluded, because a new token's secret is returned only once
    /// and must not be printed in a plan.
    pub const DOCUMENT_KINDS: [Self; 6] =
        [Self::X509Issuer, Self::SshIssuer, Self::Policy, Self::Provisioner, Self::X509, Self::Ssh];

    /// The collection's path under `/v1`.
    pub fn path(self) -> &'static str {
        self.names().path
    }

    /// The collection's top-level key in a document.
    pub fn document_key(self) -> &'static str {
        self.names().document_key
    }

    pub fn display_name(self) -> &'static str {
        self.names().display_name
    }

    pub fn is_certificate(self) -> bool {
        matches!(self, Self::X509 | Self::Ssh)
    }

    pub fn is_issuer(self) -> bool {
        matches!(self, Self::X509Issuer | Self::SshIssuer)
    }

    fn names(self) -> KindNames {
        let (path, document_key, display_name) = match self {
            Self::X509Issuer => ("x509/issuers", "x509_issuers", "X.509 issuer"),
            Self::SshIssuer => ("ssh/issuers", "ssh_issuers", "SSH issuer"),
            Self::Policy => ("policies", "policies", "policy"),
            Self::Provisioner => ("provisioners", "provisioners", "provisioner"),
            Self::Token => ("tokens", "tokens", "token"),
            Self::X509 => ("x509/certificates", "x509_certificates", "X.509 certificate"),
            Self::Ssh => ("ssh/certificates", "ssh_certificates", "SSH certificate"),
        };
        KindNames { path, document_key, display_name }
    }
}
