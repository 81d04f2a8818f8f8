//! Private keys that are stored on this host. Only the public key is sent to the server.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::thread;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use zeroize::Zeroizing;

use super::disk::Directories;
use super::entry_state::EntryState;
use super::managed_file::{DesiredContent, FileTarget};
use super::progress::Progress;
use crate::cli::client::ResourceKind;
use crate::keys::{self, PrivateKey};
use crate::pki::x509::public_key_to_pem;
use crate::spec::{Digest, KeyAlgorithm, KeyType, ssh, x509};

/// How to handle a key file that does not exist.
#[derive(Clone, Copy)]
pub enum MissingKey {
    /// Plan with a temporary key that is never written. All entries share one placeholder for each algorithm.
    UsePlaceholder,
    Generate,
}

/// One key file, shared by all entries that name its path.
struct KeyFile {
    target: FileTarget,
    kind: ResourceKind,
    algorithm: Option<KeyAlgorithm>,
    loaded: OnceLock<anyhow::Result<LoadedKey>>,
}

struct LoadedKey {
    key: PrivateKey,
    content: DesiredContent,
}

type PlaceholderKeys = HashMap<KeyAlgorithm, OnceLock<keys::Result<PrivateKey>>>;

/// Loads each key file that has not been read yet, and sets `spec.public_key` in the entries that name it.
pub fn load_keys(states: &mut [EntryState], directories: &Directories, missing: MissingKey, progress: &Progress) {
    let mut key_files: BTreeMap<PathBuf, KeyFile> = BTreeMap::new();
    for state in states.iter_mut().filter(|state| !state.has_failed()) {
        let (kind, algorithm) = (state.entry.kind, state.entry.key_algorithm);
        if let Some(file) = state.key_file_mut()
            && !matches!(file.content, Some(DesiredContent::ExistingKey(_)))
        {
            let key_file = key_files.entry(file.target.path()).or_insert_with(|| KeyFile {
                target: file.target.clone(),
                kind,
                algorithm,
                loaded: OnceLock::new(),
            });
            key_file.algorithm = key_file.algorithm.or(algorithm);
        }
    }
    let title = match missing {
        MissingKey::UsePlaceholder => "Reading keys",
        MissingKey::Generate => "Generating keys",
    };
    progress.start_step(title, key_files.len());
    let placeholders: PlaceholderKeys =
        KeyAlgorithm::ALL.iter().map(|algorithm| (*algorithm, OnceLock::new())).collect();
    for_each_in_parallel(&key_files.values().collect::<Vec<_>>(), |key_file| {
        key_file.loaded.get_or_init(|| key_file.read_or_generate(directories, missing, &placeholders));
        progress.advance(1);
    });
    states.iter_mut().for_each(|state| state.run_local_step(|state| assign_key(state, &key_files)));
}

/// Removes the fingerprints of placeholder keys from the diffs, because the real run generates different keys.
pub fn mask_placeholder_keys(states: &mut [EntryState]) {
    for state in states {
        if state.key_file_mut().is_some_and(|file| file.content == Some(DesiredContent::NotYetGenerated)) {
            let diff = state.response.iter_mut().flat_map(|response| &mut response.diff);
            diff.filter(|change| change.field == "public_key").for_each(|change| change.after = "(a new key)".into());
        }
    }
}

impl KeyFile {
    fn read_or_generate(
        &self,
        directories: &Directories,
        missing: MissingKey,
        placeholders: &PlaceholderKeys,
    ) -> anyhow::Result<LoadedKey> {
        if let Some(existing) = directories.read_file(&self.target)? {
            let content = DesiredContent::ExistingKey(Digest::of(&existing.bytes));
            return Ok(LoadedKey { key: self.parse_key(&existing.bytes)?, content });
        }
        let is_ssh = self.kind == ResourceKind::Ssh;
        let algorithm =
            self.algorithm.unwrap_or(if is_ssh { ssh::DEFAULT_KEY_ALGORITHM } else { x509::DEFAULT_KEY_ALGORITHM });
        if let (MissingKey::UsePlaceholder, Some(placeholder)) = (missing, placeholders.get(&algorithm)) {
            let key = placeholder.get_or_init(|| PrivateKey::generate(algorithm)).clone()?;
            return Ok(LoadedKey { key, content: DesiredContent::NotYetGenerated });
        }
        let key = PrivateKey::generate(algorithm)?;
        let text = if is_ssh { key.to_openssh("")? } else { key.to_pem() };
        Ok(LoadedKey { key, content: DesiredContent::Bytes(Bytes::from_owner(Zeroizing::new(text.into_bytes()))) })
    }

    fn parse_key(&self, bytes: &[u8]) -> anyhow::Result<PrivateKey> {
        let cause = match PrivateKey::import(&Zeroizing::new(String::from_utf8_lossy(bytes).into_owned()), None) {
            Ok(key) => return Ok(key),
            Err(keys::Error::Passphrase(_)) => {
                "it has a passphrase; set `spec.public_key` to its public key instead of using `files.key`".into()
            }
            Err(error) => error.to_string(),
        };
        bail!(
            "cannot use the key in {}: {cause}. A key file is never overwritten: move it to generate a new key",
            self.target
        )
    }
}

/// Sets the content of the entry's key file and its `spec.public_key` from the key that was loaded for that path.
fn assign_key(state: &mut EntryState, key_files: &BTreeMap<PathBuf, KeyFile>) -> anyhow::Result<()> {
    let (kind, requested_algorithm) = (state.entry.kind, state.entry.key_algorithm);
    let Some(file) = state.key_file_mut() else { return Ok(()) };
    let Some(key_file) = key_files.get(&file.target.path()) else { return Ok(()) };
    let loaded = key_file.loaded.get().context("the key was not loaded")?;
    let LoadedKey { key, content } = loaded.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    if let Some(requested_algorithm) = requested_algorithm {
        let actual_algorithm = get_algorithm_name(key)?;
        ensure!(
            actual_algorithm == requested_algorithm.as_str(),
            "the key in {} is {actual_algorithm} but the spec requests {requested_algorithm}. A key file is never \
             overwritten: move it to generate a new key, or change `spec.key.algorithm`",
            file.target
        );
    }
    file.content = Some(content.clone());
    let public_key = match kind {
        ResourceKind::Ssh => key.to_ssh_public_key()?.to_string(),
        _ => public_key_to_pem(key.public_key()),
    };
    state.entry.edit_body_object("spec", |spec| drop(spec.insert("public_key".into(), public_key.into())));
    Ok(())
}

/// Returns the name in the format of `spec.key.algorithm`. An RSA key can have a size that no spec can request.
fn get_algorithm_name(key: &PrivateKey) -> anyhow::Result<String> {
    Ok(match key.public_key().key_type() {
        KeyType::Rsa => format!("rsa-{}", key.to_ssh_public_key()?.data().rsa().map_or(0, |rsa| rsa.key_size())),
        key_type => {
            let algorithms = KeyAlgorithm::ALL.iter().filter(|algorithm| algorithm.key_type() == key_type);
            algorithms.map(|algorithm| algorithm.as_str()).collect()
        }
    })
}

fn for_each_in_parallel<T: Sync>(items: &[T], process: impl Fn(&T) + Sync) {
    let thread_count = thread::available_parallelism().map_or(1, NonZero::get).min(items.len());
    let process = &process;
    thread::scope(|scope| {
        for offset in 0..thread_count {
            scope.spawn(move || items.iter().skip(offset).step_by(thread_count).for_each(process));
        }
    });
}
