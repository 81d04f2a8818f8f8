//! The values in the spec of an X.509 certificate or issuer.

mod attribute;
mod constraints;
mod extension;
mod oid;
mod profile;
mod public_key;
mod san;
mod subject;
mod usage;

pub use attribute::{Attribute, AttributeError, StringType};
pub use constraints::{NameConstraints, Subtree, SubtreeError};
pub use extension::Extension;
pub use oid::{Oid, OidError};
pub use profile::{DEFAULT_LIFETIME, Profile};
pub use public_key::{Csr, CsrNames, DEFAULT_KEY_ALGORITHM, KeyParser, PublicKey, Verification};
pub use san::{DnsName, DnsNameError, Mailbox, MailboxError, San, SanError, SanType, TypedName, Uri, UriError};
pub use subject::{Subject, SubjectError};
pub use usage::{ExtendedKeyUsage, ExtendedKeyUsageError, KeyUsage};
