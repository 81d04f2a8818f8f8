//! The `files` section of an entry: the path, owner, group and mode of each file.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::cli::client::ResourceKind;
use crate::spec::{FieldReader, Name, TextError, keywords, validate_text};

const MAX_PATH_LENGTH: usize = 4096;

keywords! {
    /// What a file contains.
    FileRole {
        Key = "key", Cert = "cert", Chain = "chain", Fullchain = "fullchain", Ca = "ca", Crl = "crl", Krl = "krl"
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct FileSpec {
    pub role: FileRole,
    pub path: PathBuf,
    pub owner: Option<Account>,
    pub group: Option<Account>,
    pub mode: u32,
    /// The issuer of the roots or the revocation list. `None` means the certificate's issuer.
    pub issuer: Option<Name>,
}

/// A user or a group.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Account {
    Name(String),
    Id(u32),
}

#[derive(Debug, thiserror::Error)]
enum FileSpecError {
    #[error(transparent)]
    InvalidText(#[from] TextError),
    #[error("needs an ASCII space after `path:`")]
    MissingSpace,
    #[error("contains a `${{…}}` that is neither ${{hostname}} nor ${{env:NAME}}")]
    UnknownVariable,
    #[error("must end in a file's name")]
    MissingFileName,
    #[error("starts with `~`, but this user has no home directory")]
    NoHomeDirectory,
    #[error("starts with `~` but not `~/`: use the full path of the directory")]
    UnsupportedTilde,
    #[error("must be a name or a numeric id")]
    InvalidAccount,
    #[error("is an unquoted number, which could be octal or decimal: write it as \"0640\"")]
    AmbiguousMode,
    #[error("must be three octal digits, such as \"0640\"")]
    InvalidMode,
    #[error("must let the owner read the file, as \"0400\" does")]
    UnreadableMode,
    #[error("would expose a private key to every user: set a `group` and use \"0640\"")]
    WorldAccessibleKey,
}

impl FileRole {
    /// Returns true if the file contains the leaf certificate, in which case no other entry can share it.
    pub fn contains_leaf(self) -> bool {
        matches!(self, Self::Cert | Self::Fullchain)
    }

    /// Returns true if the content depends only on an issuer, and not on the entry's certificate.
    pub fn is_issuer_file(self) -> bool {
        matches!(self, Self::Ca | Self::Crl | Self::Krl)
    }
}

pub fn parse_file_specs(kind: ResourceKind, entry: &FieldReader) -> Vec<FileSpec> {
    let unsupported_roles: &[FileRole] = match kind {
        ResourceKind::Ssh => &[FileRole::Chain, FileRole::Fullchain, FileRole::Crl],
        _ => &[FileRole::Krl],
    };
    let roles: Vec<FileRole> = FileRole::ALL.iter().copied().filter(|role| !unsupported_roles.contains(role)).collect();
    let files = entry.read_object("files", &roles.iter().map(|role| role.as_str()).collect::<Vec<_>>());
    roles.iter().filter_map(|role| parse_file_spec(*role, &files)).collect()
}

fn parse_file_spec(role: FileRole, files: &FieldReader) -> Option<FileSpec> {
    let default_mode = if role == FileRole::Key { 0o600 } else { 0o644 };
    if let Value::String(text) = files.get_raw(role.as_str())? {
        let path = files.check(role.as_str(), parse_path(text))?;
        return Some(FileSpec { role, path, owner: None, group: None, mode: default_mode, issuer: None });
    }
    let known_keys: &[&str] = if role.is_issuer_file() {
        &["path", "owner", "group", "mode", "issuer"]
    } else {
        &["path", "owner", "group", "mode"]
    };
    let file = files.read_object(role.as_str(), known_keys);
    file.require("path", "specify where to write the file");
    let read_account = |key| file.check(key, parse_account(file.get(key)?));
    Some(FileSpec {
        role,
        owner: read_account("owner"),
        group: read_account("group"),
        mode: file.get("mode").and_then(|value| file.check("mode", parse_mode(role, value))).unwrap_or(default_mode),
        issuer: file.parse("issuer"),
        path: file.parse_with("path", parse_path)?,
    })
}

fn parse_path(text: &str) -> Result<PathBuf, FileSpecError> {
    let text = text.trim();
    // YAML parses `path:/etc/a` as one scalar, which would otherwise be accepted as a relative path.
    if text.starts_with("path:") {
        return Err(FileSpecError::MissingSpace);
    }
    if validate_text(text, MAX_PATH_LENGTH)?.contains("${") {
        return Err(FileSpecError::UnknownVariable);
    }
    if text.ends_with('/') || text.ends_with("/.") || Path::new(text).file_name().is_none() {
        return Err(FileSpecError::MissingFileName);
    }
    match text.strip_prefix("~/") {
        Some(relative_path) => Ok(dirs::home_dir().ok_or(FileSpecError::NoHomeDirectory)?.join(relative_path)),
        None if text.starts_with('~') => Err(FileSpecError::UnsupportedTilde),
        None => Ok(text.into()),
    }
}

fn parse_account(value: &Value) -> Result<Account, FileSpecError> {
    let to_id = |number: u64| u32::try_from(number).ok().filter(|id| *id != u32::MAX).map(Account::Id);
    match value.as_str().map(str::trim) {
        Some(name) => name.parse().map_or(Some(Account::Name(name.into())), to_id),
        None => value.as_u64().and_then(to_id),
    }
    .ok_or(FileSpecError::InvalidAccount)
}

/// The YAML parser keeps `0640` as a string. Any number is ambiguous, because other tools convert 0644 to 420.
fn parse_mode(role: FileRole, value: &Value) -> Result<u32, FileSpecError> {
    let text = value.as_str().ok_or(FileSpecError::AmbiguousMode)?.trim();
    let digits = text.strip_prefix("0o").unwrap_or(text);
    match u32::from_str_radix(digits, 8).ok().filter(|mode| digits.len() >= 3 && *mode <= 0o777) {
        None => Err(FileSpecError::InvalidMode),
        Some(mode) if mode & 0o400 == 0 => Err(FileSpecError::UnreadableMode),
        Some(mode) if role == FileRole::Key && mode & 0o007 != 0 => Err(FileSpecError::WorldAccessibleKey),
        Some(mode) => Ok(mode),
    }
}
