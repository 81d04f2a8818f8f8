//! Stops a run from replacing the trust anchors in a `ca` file with those of an unrelated CA.

use std::collections::BTreeSet;

use super::disk::Directories;
use super::document::FileRole;
use super::entry_state::EntryState;
use super::issuer_files::IssuerFiles;
use super::managed_file::DesiredContent;
use crate::cli::client::Problem;
use crate::pki::x509::{Certificate, decode_certificates};
use crate::spec::ssh;

const PEM_END: &str = "-----END CERTIFICATE-----";

/// Fails each entry whose `ca` file would change to an unrelated CA, so that none of its files is replaced.
pub async fn check_trust_anchors(states: &mut [EntryState], directories: &Directories, files: &mut IssuerFiles<'_>) {
    for state in states.iter_mut().filter(|state| !state.has_failed()) {
        if let Err(problem) = check_entry(state, directories, files).await {
            // A deferred rejection is reported again once the anchors are accepted.
            (state.error, state.deferred_rejection) = (Some(problem), None);
        }
    }
}

/// The CA is related if a key in the existing file is among the new anchors or in the issuer's lineage. The lineage
/// includes retired keys, which covers a host that did not run during a rotation's overlap.
async fn check_entry(
    state: &EntryState,
    directories: &Directories,
    files: &mut IssuerFiles<'_>,
) -> Result<(), Problem> {
    let Some((spec, file)) = state.entry.files.iter().zip(&state.files).find(|(spec, _)| spec.role == FileRole::Ca)
    else {
        return Ok(());
    };
    let existing = directories.read_file(&file.target);
    let existing = existing.map_err(|error| Problem::new(Problem::FILE_ERROR, format!("{error:#}")))?;
    let (Some(existing), Some(content)) = (existing, &file.content) else { return Ok(()) };
    let new_anchors = match content {
        DesiredContent::Bytes(bytes) if **bytes == **existing.bytes => return Ok(()),
        DesiredContent::Bytes(bytes) => Some(list_fingerprints(bytes)),
        _ => None,
    };
    let old_anchors = list_fingerprints(&existing.bytes);
    if old_anchors.is_empty() || new_anchors.as_ref().is_some_and(|anchors| !anchors.is_disjoint(&old_anchors)) {
        return Ok(());
    }
    let lineage = match spec.issuer.as_ref().or(state.issuer.as_ref()) {
        Some(issuer) => match files.fetch_lineage(state.entry.issuer_kind(), issuer).await {
            // In a dry run, the issuer may not exist yet.
            Err(problem) if new_anchors.is_none() && problem.code == "not_found" => return Ok(()),
            result => result?.public_keys,
        },
        None if new_anchors.is_none() => return Ok(()),
        None => Vec::new(),
    };
    if lineage.iter().any(|fingerprint| old_anchors.contains(fingerprint)) {
        return Ok(());
    }
    let detail = format!(
        "{} contains the trust anchors of a CA that is unrelated to this entry's issuer: check STEADYCERT_URL, the \
         server's database and `issuer`. To trust the new CA instead, apply once with --replace-trust",
        file.target
    );
    Err(Problem::new(Problem::UNRELATED_TRUST_ANCHORS, detail))
}

/// Returns the public key fingerprints of the PEM certificates and OpenSSH keys in `content`, and skips other text.
fn list_fingerprints(content: &[u8]) -> BTreeSet<String> {
    let text = String::from_utf8_lossy(content);
    let certificates = text.split_inclusive(PEM_END).filter_map(|block| decode_certificates(block).ok()).flatten();
    let x509_keys = certificates.filter_map(|der| Some(Certificate::from_der(der).ok()?.key_id()));
    let ssh_keys = text.lines().filter_map(|line| Some(line.parse::<ssh::PublicKey>().ok()?.id()));
    x509_keys.chain(ssh_keys).map(|key| key.to_string()).collect()
}
