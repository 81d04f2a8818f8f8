//! The outcome of each entry of an apply document.

use std::collections::BTreeMap;

use super::document::SECTION_NAMES;
use crate::auth::ProvisionerSpec;
use crate::policy::PolicySpec;
use crate::service::certificates::{CertificateStatus, Ssh, X509};
use crate::service::error::{Error, Result};
use crate::service::error_code::ErrorCode;
use crate::service::issuers::IssuerStatus;
use crate::service::put::PutOutcome;
use crate::service::reconcile_result::ReconcileResult;
use crate::service::resource_record::ResourceStatus;
use crate::spec::{FieldError, Name, ValidationError};

/// The errors that reject the whole document, by priority. A conflict with stored state fails only its own entry.
const FATAL_CODES: [ErrorCode; 4] =
    [ErrorCode::Forbidden, ErrorCode::PolicyViolation, ErrorCode::TooLarge, ErrorCode::InvalidSpec];
const MAX_REPORTED_ENTRIES: usize = 1000;

pub type ApplyEntries<S> = BTreeMap<Name, Result<PutOutcome<S>>>;

#[derive(Default)]
pub struct ApplyResult {
    pub x509_issuers: ApplyEntries<IssuerStatus>,
    pub ssh_issuers: ApplyEntries<IssuerStatus>,
    pub policies: ApplyEntries<ResourceStatus<PolicySpec>>,
    pub provisioners: ApplyEntries<ResourceStatus<ProvisionerSpec>>,
    pub x509_certificates: ApplyEntries<CertificateStatus<X509>>,
    pub ssh_certificates: ApplyEntries<CertificateStatus<Ssh>>,
}

struct EntryResult<'a> {
    section: &'static str,
    name: &'a Name,
    result: std::result::Result<&'a ReconcileResult, &'a Error>,
}

impl ApplyResult {
    pub fn changed(&self) -> bool {
        self.list_results().any(|entry| entry.result.is_ok_and(ReconcileResult::changed))
    }

    pub fn count_failures(&self) -> usize {
        self.list_results().filter(|entry| entry.result.is_err()).count()
    }

    /// Fails if the document's structure or any spec is invalid or not authorized.
    pub(super) fn reject_fatal_errors(&self, structure_errors: &[FieldError]) -> Result<()> {
        let failures = self.list_results().filter_map(|entry| Some((entry.result.err()?, entry)));
        let fatal: Vec<_> = failures.filter(|(error, _)| FATAL_CODES.contains(&error.code())).collect();
        let code = FATAL_CODES.into_iter().find(|code| fatal.iter().any(|(error, _)| error.code() == *code));
        let Some(code) = code.or((!structure_errors.is_empty()).then_some(ErrorCode::InvalidSpec)) else {
            return Ok(());
        };
        let mut errors = structure_errors.to_vec();
        for (error, EntryResult { section, name, .. }) in fatal.into_iter().take(MAX_REPORTED_ENTRIES) {
            let field_errors = error.field_errors();
            if field_errors.is_empty() {
                errors.extend(ValidationError::for_field(format!("{section}.{name}"), error).0);
            }
            let add_prefix =
                |error: FieldError| FieldError { field: format!("{section}.{name}.{}", error.field), ..error };
            errors.extend(field_errors.into_iter().map(add_prefix));
        }
        Err(Error::ApplyRejected { code, errors })
    }

    fn list_results(&self) -> impl Iterator<Item = EntryResult<'_>> {
        fn list<'a, S>(section: &'static str, entries: &'a ApplyEntries<S>) -> impl Iterator<Item = EntryResult<'a>> {
            entries.iter().map(move |(name, entry)| EntryResult {
                section,
                name,
                result: entry.as_ref().map(|outcome| &outcome.result),
            })
        }
        let [x509_issuers, ssh_issuers, policies, provisioners, x509_certificates, ssh_certificates] = SECTION_NAMES;
        list(x509_issuers, &self.x509_issuers)
            .chain(list(ssh_issuers, &self.ssh_issuers))
            .chain(list(policies, &self.policies))
            .chain(list(provisioners, &self.provisioners))
            .chain(list(x509_certificates, &self.x509_certificates))
            .chain(list(ssh_certificates, &self.ssh_certificates))
    }
}
