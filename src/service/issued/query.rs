//! Finds issued certificates by serial or public key.

use super::record::IssuedIdentity;
use super::serial::parse_serial;
use crate::auth::{Caller, Permission};
use crate::service::error::{Error, Result};
use crate::spec::{Instant, KeyId, Name};
use crate::store::{IssuedCertificate, Kind, Store};

const ROWS_PER_QUERY: usize = 1000;

pub fn is_accessible(caller: &Caller, issued: &IssuedCertificate) -> bool {
    caller.can_access(issued.row.name.as_ref().map_or("", Name::as_str), issued.row.policy.as_ref().map(Name::as_str))
}

/// Returns [`Error::SerialNotFound`] also if the certificate is outside the caller's scope.
pub async fn find_accessible_by_serial(
    store: &Store,
    caller: &Caller,
    permission: Permission,
    kind: Kind,
    serial: &str,
) -> Result<IssuedCertificate> {
    caller.require_action(permission)?;
    let issued = store.find_by_serial(kind, &parse_serial(kind, serial)?).await?;
    issued.filter(|issued| is_accessible(caller, issued)).ok_or(Error::SerialNotFound)
}

/// Returns every unexpired certificate that this server signed for the public key `key`.
pub async fn list_unexpired_for_key(
    store: &Store,
    kind: Kind,
    key: KeyId,
    now: Instant,
) -> Result<Vec<IssuedCertificate>> {
    let mut certificates = list_relied_on_for_key(store, kind, key, now).await?;
    certificates.retain(|issued| is_unexpired(issued, now));
    Ok(certificates)
}

/// Also returns the expired certificates whose signatures outlive them, such as those for code signing.
pub async fn list_relied_on_for_key(
    store: &Store,
    kind: Kind,
    key: KeyId,
    now: Instant,
) -> Result<Vec<IssuedCertificate>> {
    let mut certificates = Vec::new();
    for ids in store.list_ids_by_key(key).await?.chunks(ROWS_PER_QUERY) {
        for issued in store.list_relied_on(ids, now).await? {
            // The index contains only a truncated hash of the key.
            if issued.row.kind == kind && issued.row.serial.is_some() && IssuedIdentity::decode(&issued)?.key == key {
                certificates.push(issued);
            }
        }
    }
    Ok(certificates)
}

pub fn is_unexpired(issued: &IssuedCertificate, now: Instant) -> bool {
    issued.row.not_after.is_none_or(|expiry| now < expiry)
}
