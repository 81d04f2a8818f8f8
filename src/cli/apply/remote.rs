//! The requests that plan and apply entries, and the host label that stops two hosts from reissuing one certificate.

use std::{cell::OnceCell, collections::BTreeMap};

use futures_util::{StreamExt, stream};
use reqwest::header::{ETAG, HeaderMap, HeaderValue, IF_MATCH, IF_NONE_MATCH};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::args::RunMode;
use super::document::HOST_LABEL;
use super::entry_state::{EntryResponse, EntryState};
use super::progress::Progress;
use crate::cli::client::{Client, Problem, QueryParameter, RetryBudget};
use crate::service::MAX_APPLY_BYTES;
use crate::spec::{Action, Change, Name};

/// Entries per request after the whole document has been validated. Small enough for the progress bar to advance.
const BATCH_SIZE: usize = 500;
const MAX_CONCURRENT_CLAIMS: usize = 64;
const MAX_CLAIM_ATTEMPTS: usize = 5;

/// The server, as seen from this host.
pub struct Remote<'a> {
    pub client: &'a Client,
    pub hostname: &'a str,
    pub take_over: bool,
}

#[derive(Deserialize)]
struct EntryFailure {
    error: Problem,
    issuer: Option<Name>,
}

impl Remote<'_> {
    /// Sends all entries as one dry run, which validates every spec. Its diffs show which names another host owns.
    pub async fn plan_entries(&self, states: &mut [EntryState], progress: &Progress) -> Result<(), Problem> {
        let mut states: Vec<&mut EntryState> = states.iter_mut().filter(|state| !state.has_failed()).collect();
        for state in states.iter_mut().filter(|state| state.entry.has_local_key()) {
            state
                .entry
                .edit_body_object("labels", |labels| drop(labels.insert(HOST_LABEL.into(), self.hostname.into())));
        }
        progress.start_step("Planning", states.len());
        self.send_batch(&mut states, RunMode::DryRun).await?;
        progress.advance(states.len());
        for state in states.into_iter().filter(|state| state.entry.kind.is_certificate()) {
            if let Some(Err(problem)) = state.response.as_ref().map(|response| self.check_host_label(response)) {
                state.record_response(Err(problem));
            }
            state.defer_rejection();
        }
        Ok(())
    }

    pub async fn apply_entries(&self, states: &mut [EntryState], progress: &Progress) {
        // An entry that failed after planning must not report its planned changes as applied.
        states.iter_mut().filter(|state| state.has_failed()).for_each(|state| state.response = None);
        let (claims, mut batched): (Vec<_>, Vec<_>) = states
            .iter_mut()
            .filter(|state| !state.has_failed() && state.deferred_rejection.is_none())
            .partition(|state| self.needs_claim(state));
        progress.start_step("Applying", claims.len() + batched.len());

        // Issuers depend on each other, so all entries other than certificates go in the first batch.
        let non_certificate_count = batched.partition_point(|state| !state.entry.kind.is_certificate());
        let first_batch_size = non_certificate_count.max(BATCH_SIZE).min(batched.len());
        let (first_batch, remaining) = batched.split_at_mut(first_batch_size);
        // Once this is set, no further request is sent and all remaining entries fail with it.
        let fatal_error = OnceCell::<Problem>::new();
        for batch in [first_batch].into_iter().chain(remaining.chunks_mut(BATCH_SIZE)).filter(|batch| !batch.is_empty())
        {
            if fatal_error.get().is_none()
                && let Err(problem) = self.send_batch(batch, RunMode::Apply).await
            {
                fatal_error.get_or_init(|| problem);
            }
            if let Some(problem) = fatal_error.get() {
                batch.iter_mut().for_each(|state| state.record_response(Err(problem.clone())));
            }
            progress.advance(batch.len());
        }

        let apply_claim = async |state: &mut EntryState| {
            let result = match fatal_error.get() {
                Some(problem) => Err(problem.clone()),
                None => self.claim_name(state).await,
            };
            if let Some(problem) = result
                .as_ref()
                .err()
                .filter(|problem| [Problem::UNREACHABLE, Problem::UNAVAILABLE].contains(&&*problem.code))
            {
                fatal_error.get_or_init(|| problem.clone());
            }
            state.record_response(result);
            progress.advance(1);
        };
        stream::iter(claims).map(apply_claim).buffer_unordered(MAX_CONCURRENT_CLAIMS).count().await;
    }

    /// Sends `states`, and retries while an entry fails with `unavailable`, which is status 503 for that entry alone.
    async fn send_batch(&self, states: &mut [&mut EntryState], mode: RunMode) -> Result<(), Problem> {
        self.post_entries(states, mode).await?;
        let is_unavailable =
            |state: &&mut EntryState| state.error.as_ref().is_some_and(|problem| problem.code == Problem::UNAVAILABLE);
        let mut retries = RetryBudget::default();
        while states.iter().any(is_unavailable) && retries.wait_for_retry(None).await {
            // Other failed entries may depend on an unavailable one. A dry run stores nothing, so it needs all entries.
            let pending =
                states.iter_mut().map(|state| &mut **state).filter(|state| mode.is_dry_run() || state.has_failed());
            // If the retry fails as a whole, each entry keeps its previous result.
            if self.post_entries(&mut pending.collect::<Vec<_>>(), mode).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Sends `states` in one `POST /v1/apply`, and records the response or the error of each entry.
    async fn post_entries(&self, states: &mut [&mut EntryState], mode: RunMode) -> Result<(), Problem> {
        let mut document: BTreeMap<&str, BTreeMap<&str, &Map<String, Value>>> = BTreeMap::new();
        for EntryState { entry, .. } in states.iter().map(|state| &**state) {
            document.entry(entry.kind.document_key()).or_default().insert(entry.name.as_str(), &entry.body);
        }
        let Some(body) = serde_json::to_vec(&document).ok().filter(|body| body.len() <= MAX_APPLY_BYTES) else {
            let detail = "the document is over the limit of 32 MiB when serialized as JSON: split it";
            return Err(Problem::new(Problem::INVALID_DOCUMENT, detail));
        };
        let request = self.client.build_request(Method::POST, "apply", &[], get_query(mode)).body(body);
        let response_body = self.client.fetch_apply_response(request).await?;
        let to_problem = |error| self.client.build_unexpected_response_error(error);
        let sections: BTreeMap<&str, &RawValue> = serde_json::from_slice(&response_body).map_err(to_problem)?;
        for same_kind in states.chunk_by_mut(|left, right| left.entry.kind == right.entry.kind) {
            let section = same_kind.first().and_then(|state| sections.get(state.entry.kind.document_key()));
            let responses: BTreeMap<&str, &RawValue> =
                serde_json::from_str(section.map_or("{}", |raw| raw.get())).map_err(to_problem)?;
            for state in same_kind {
                let json = responses.get(state.entry.name.as_str()).map_or("{}", |raw| raw.get());
                let result = serde_json::from_str(json).map_err(|error| match serde_json::from_str(json) {
                    Ok(EntryFailure { error, issuer }) => {
                        state.issuer = issuer;
                        error
                    }
                    Err(_) => to_problem(error),
                });
                state.record_response(result);
            }
        }
        Ok(())
    }

    /// Returns true if the entry adds the host label to a name that has none, which can race with another host.
    fn needs_claim(&self, state: &EntryState) -> bool {
        let adds_label =
            |response: &EntryResponse| response.action == Action::Created || find_host_label_change(response).is_some();
        !self.take_over && state.entry.has_local_key() && state.response.as_ref().is_some_and(adds_label)
    }

    /// Applies one entry with a conditional PUT, since a batch cannot have preconditions. If two hosts claim the same
    /// name, one succeeds and the other is rejected.
    async fn claim_name(&self, state: &EntryState) -> Result<EntryResponse, Problem> {
        let mut attempt_count = 0;
        loop {
            let precondition = if attempt_count == 0 && state.action() == Some(Action::Created) {
                build_if_absent_header()
            } else {
                self.fetch_precondition(state).await?
            };
            attempt_count += 1;
            match self.client.fetch_json(self.build_put(state, RunMode::Apply).headers(precondition)).await {
                Err(problem) if problem.code == "precondition_failed" && attempt_count < MAX_CLAIM_ATTEMPTS => {}
                result => return result,
            }
        }
    }

    /// Checks that no other host owns the name, and returns the headers that fail a PUT if the resource has changed
    /// since. They are empty if the token lacks the `read` action, because the ETag is then unavailable.
    async fn fetch_precondition(&self, state: &EntryState) -> Result<HeaderMap, Problem> {
        let request =
            self.client.build_request(Method::GET, state.entry.kind.path(), &[state.entry.name.as_str()], &[]);
        let etag = match self.client.send_request(request).await {
            Ok(response) => response.headers().get(ETAG).cloned(),
            Err(problem) if problem.code == "not_found" => return Ok(build_if_absent_header()),
            Err(problem) if problem.code == "forbidden" => None,
            Err(problem) => return Err(problem),
        };
        self.check_host_label(&self.client.fetch_json(self.build_put(state, RunMode::DryRun)).await?)?;
        Ok(etag.map(|etag| (IF_MATCH, etag)).into_iter().collect())
    }

    fn build_put(&self, EntryState { entry, .. }: &EntryState, mode: RunMode) -> RequestBuilder {
        self.client
            .build_request(Method::PUT, entry.kind.path(), &[entry.name.as_str()], get_query(mode))
            .json(&entry.body)
    }

    /// Fails if the dry run in `response` would replace or remove another host's label without `--take-over`.
    fn check_host_label(&self, response: &EntryResponse) -> Result<(), Problem> {
        match find_host_label_change(response).and_then(|change| change.before.as_str()) {
            Some(owner) if !self.take_over && !owner.eq_ignore_ascii_case(self.hostname) => Err(Problem::new(
                Problem::HELD_BY_ANOTHER_HOST,
                format!(
                    "its key is stored on the host `{owner}`, and this host is `{}`: add ${{hostname}} to the name for \
                     one certificate per host, or move the certificate to this host with --take-over",
                    self.hostname
                ),
            )),
            _ => Ok(()),
        }
    }
}

fn find_host_label_change(response: &EntryResponse) -> Option<&Change> {
    response.diff.iter().find(|change| change.field.strip_prefix("labels.") == Some(HOST_LABEL))
}

fn get_query(mode: RunMode) -> &'static [QueryParameter<'static>] {
    match mode {
        RunMode::DryRun => &[QueryParameter { name: "dry_run", value: "true" }],
        RunMode::Apply => &[],
    }
}

fn build_if_absent_header() -> HeaderMap {
    HeaderMap::from_iter([(IF_NONE_MATCH, HeaderValue::from_static("*"))])
}
