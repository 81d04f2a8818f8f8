//! Derives the desired content of every file except the key from the server's responses.

use super::args::RunMode;
use super::document::FileRole;
use super::entry_state::{EntryResponse, EntryState};
use super::issuer_files::IssuerFiles;
use super::managed_file::DesiredContent;
use crate::cli::client::{Client, Problem, ResourceKind};
use crate::spec::{Action, Name};

pub async fn resolve_contents(states: &mut [EntryState], client: &Client, files: &mut IssuerFiles<'_>, mode: RunMode) {
    let planned_issuers = states
        .iter()
        .filter(|state| mode.is_dry_run() && state.entry.kind.is_issuer())
        .filter_map(|state| {
            Some(PlannedIssuer { kind: state.entry.kind, name: state.entry.name.clone(), action: state.action()? })
        })
        .collect();
    let mut resolver = ContentResolver { client, mode, planned_issuers, files };
    for state in states.iter_mut().filter(|state| !state.has_failed()) {
        let issuer_kind = state.entry.issuer_kind();
        let files = state.entry.files.iter().zip(&mut state.files);
        for (spec, file) in files.filter(|(spec, _)| spec.role != FileRole::Key) {
            let content = match (&spec.issuer, &state.response) {
                (Some(issuer), _) => resolver.resolve_issuer_file(issuer_kind, issuer, spec.role).await,
                (None, Some(response)) => resolver.resolve_certificate_file(issuer_kind, spec.role, response).await,
                (None, None) => match &state.issuer {
                    Some(issuer) => resolver.resolve_issuer_file(issuer_kind, issuer, spec.role).await,
                    None => continue,
                },
            };
            match content {
                Ok(content) => file.content = Some(content),
                Err(problem) => state.error = Some(problem),
            }
        }
    }
}

struct ContentResolver<'a, 'client> {
    client: &'a Client,
    mode: RunMode,
    /// The issuers in the document. Empty unless this is a dry run.
    planned_issuers: Vec<PlannedIssuer>,
    files: &'a mut IssuerFiles<'client>,
}

struct PlannedIssuer {
    kind: ResourceKind,
    name: Name,
    action: Action,
}

impl ContentResolver<'_, '_> {
    /// Resolves a file that belongs to the certificate in `response` or to that certificate's issuer.
    async fn resolve_certificate_file(
        &mut self,
        issuer_kind: ResourceKind,
        role: FileRole,
        response: &EntryResponse,
    ) -> Result<DesiredContent, Problem> {
        // A dry run signs nothing, so content that depends on a new certificate or a different issuer is unavailable.
        if self.mode.is_dry_run() && role.contains_leaf() && response.is_new_certificate() {
            return Ok(DesiredContent::NotYetGenerated);
        }
        if self.mode.is_dry_run() && role != FileRole::Cert && response.may_change_chain() {
            return Ok(DesiredContent::Unknown);
        }
        match role {
            FileRole::Cert => self.join_status_fields(response, &["/certificate"]),
            FileRole::Chain => self.join_status_fields(response, &["/chain"]),
            FileRole::Fullchain => self.join_status_fields(response, &["/certificate", "/chain"]),
            FileRole::Ca if response.get_status_str("/ca") == Some("") => Err(Problem::new(
                Problem::FILE_ERROR,
                "the server has no root for this certificate: add the root to `spec.certificate`, or set \
                 `files.ca.issuer`",
            )),
            FileRole::Ca => self.join_status_fields(response, &["/ca"]),
            _ => match response.get_status_str("/normalized/issuer").and_then(|name| name.parse().ok()) {
                Some(issuer) => self.resolve_issuer_file(issuer_kind, &issuer, role).await,
                None => Err(Problem::new(
                    Problem::FILE_ERROR,
                    "an imported certificate has no issuer on this server: set `files.crl.issuer`",
                )),
            },
        }
    }

    /// Resolves the roots or the revocation list of `issuer`.
    async fn resolve_issuer_file(
        &mut self,
        issuer_kind: ResourceKind,
        issuer: &Name,
        role: FileRole,
    ) -> Result<DesiredContent, Problem> {
        // Any reissued issuer could be an ancestor of `issuer`, whose rotation changes these files too.
        let may_change_file = |planned: &PlannedIssuer| {
            planned.kind == issuer_kind
                && (planned.action == Action::Reissued
                    || (planned.action == Action::Created && planned.name == *issuer))
        };
        if self.planned_issuers.iter().any(may_change_file) {
            return Ok(DesiredContent::Unknown);
        }
        let content = match role {
            FileRole::Crl => self.files.fetch_chain_crls(issuer).await,
            FileRole::Krl => self.files.fetch_file(issuer_kind, issuer, "krl").await,
            _ if issuer_kind == ResourceKind::SshIssuer => self.files.fetch_file(issuer_kind, issuer, "ca.pub").await,
            _ => self.files.fetch_file(issuer_kind, issuer, "ca.pem").await,
        };
        content.map(DesiredContent::Bytes)
    }

    fn join_status_fields(&self, response: &EntryResponse, pointers: &[&str]) -> Result<DesiredContent, Problem> {
        // Other fields may be empty, but a response without a certificate must not truncate a file.
        if response.get_status_str("/certificate").is_none_or(str::is_empty) {
            return Err(self.client.build_unexpected_response_error("no certificate"));
        }
        let lines = pointers.iter().filter_map(|pointer| response.get_status_str(pointer)).flat_map(str::lines);
        Ok(DesiredContent::Bytes(lines.flat_map(|line| [line, "\n"]).collect::<String>().into()))
    }
}
