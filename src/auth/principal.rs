//! The identity of a caller.

use std::fmt;

use crate::spec::Name;

/// `Display` returns the `actor` string that events and certificate history store.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PrincipalId {
    /// The holder of the built-in admin token. A named token with an `admin` grant is a `Token`.
    Admin,
    /// The server itself, including when it renews a certificate under another principal's grant.
    Server,
    Token(Name),
    /// `subject` is the `sub` claim, if there is a usable one.
    Provisioner {
        name: Name,
        subject: Option<String>,
    },
}

impl fmt::Display for PrincipalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admin => f.write_str("admin"),
            Self::Server => f.write_str("server"),
            Self::Token(name) => write!(f, "token:{name}"),
            Self::Provisioner { name, subject } => {
                write!(f, "provisioner:{name}:{:.256}", subject.as_deref().unwrap_or_default())
            }
        }
    }
}
