//! The input and output of a PUT of any resource.

use serde_json::Value;
use zeroize::Zeroizing;

use super::error::{Error, Result};
use super::reconcile_result::ReconcileResult;
use crate::spec::{Action, Envelope, FieldErrors, Name, ParsedEnvelope, RawSpec, keywords};

keywords! {
    ReissueMode { Auto = "auto", Always = "always", Fail = "fail" }
}

/// A resource with a status of type `S`.
pub struct Document<S> {
    pub name: Name,
    pub raw: RawSpec,
    /// `None` only in a dry run that would create the resource.
    pub status: Option<S>,
}

/// A predicate on the stored resource, or on its absence, that must be true for the request to proceed.
pub type DocumentPrecondition<'a, S> = Option<&'a (dyn Fn(Option<&Document<S>>) -> bool + Sync)>;

#[derive(Clone, Copy)]
pub enum SpecInput<'a> {
    /// A request body with `spec`, `labels` and `secrets`.
    Body(&'a Value),
    /// A spec that was stored earlier, or that the server constructed.
    Spec(&'a RawSpec),
}

pub struct PutRequest<'a, S> {
    pub name: &'a Name,
    pub input: SpecInput<'a>,
    pub dry_run: bool,
    pub reissue: ReissueMode,
    pub precondition: DocumentPrecondition<'a, S>,
}

pub struct PutOutcome<S> {
    pub document: Document<S>,
    pub result: ReconcileResult,
    /// The secret of a newly created token.
    pub secret: Option<Zeroizing<String>>,
}

impl<'a, S> PutRequest<'a, S> {
    pub fn from_body(name: &'a Name, body: &'a Value) -> Self {
        Self::new(name, SpecInput::Body(body))
    }

    pub fn from_spec(name: &'a Name, spec: &'a RawSpec) -> Self {
        Self::new(name, SpecInput::Spec(spec))
    }

    fn new(name: &'a Name, input: SpecInput<'a>) -> Self {
        Self { name, input, dry_run: false, reissue: ReissueMode::Auto, precondition: None }
    }

    /// Returns a field of the spec before validation.
    pub(super) fn get_spec_field(&self, key: &str) -> Option<&Value> {
        match self.input {
            SpecInput::Body(body) => body.get("spec")?.get(key),
            SpecInput::Spec(raw) => raw.spec.get(key),
        }
    }

    pub(super) fn parse_envelope<T>(
        &self,
        parse_spec: impl FnOnce(&Envelope, &FieldErrors) -> Option<T>,
    ) -> Result<ParsedEnvelope<T>> {
        Ok(match self.input {
            SpecInput::Body(body) => Envelope::parse_body(body, self.name, parse_spec)?,
            SpecInput::Spec(raw) => Envelope::parse_raw(raw.clone(), parse_spec)?,
        })
    }
}

impl ReissueMode {
    pub(super) fn check(self, result: &ReconcileResult) -> Result<()> {
        match (self, result.action) {
            (Self::Fail, Action::Reissued) => Err(Error::ReissueRejected(Box::new(result.clone()))),
            _ => Ok(()),
        }
    }
}

/// `stored` is awaited only if there is a precondition.
pub(super) async fn check_precondition<S>(
    precondition: DocumentPrecondition<'_, S>,
    stored: impl Future<Output = Result<Option<Document<S>>>>,
) -> Result<()> {
    match precondition {
        Some(is_satisfied) if !is_satisfied(stored.await?.as_ref()) => Err(Error::PreconditionFailed),
        _ => Ok(()),
    }
}
