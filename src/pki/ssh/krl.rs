//! Key revocation lists (PROTOCOL.krl in the OpenSSH sources).

use std::collections::{BTreeMap, BTreeSet};

use super::wire::{WireWriter, to_timestamp};
use crate::spec::{Instant, ssh::PublicKey};

const MAGIC: &[u8] = b"SSHKRL\n\0";
const FORMAT_VERSION: u32 = 1;
const SECTION_CERTIFICATES: u8 = 1;
const SECTION_EXPLICIT_KEY: u8 = 2;
const SECTION_CERT_SERIAL_LIST: u8 = 0x20;

/// The revoked serials of one CA key.
pub struct KrlSection<'a> {
    pub ca_public_key: &'a PublicKey,
    pub serials: Vec<u64>,
}

/// Each of `banned_keys` is revoked both as a plain key and in any certificate. The output does not depend on the order
/// of sections, serials or keys, nor on duplicates.
pub fn encode_krl(sections: &[KrlSection], banned_keys: &[PublicKey], version: u64, generated_at: Instant) -> Vec<u8> {
    let mut serials_by_ca: BTreeMap<&[u8], BTreeSet<u64>> = BTreeMap::new();
    for KrlSection { ca_public_key, serials } in sections {
        // OpenSSH rejects a KRL that lists serial 0, and sshd then rejects every key.
        serials_by_ca.entry(ca_public_key.blob()).or_default().extend(serials.iter().filter(|serial| **serial != 0));
    }

    let mut krl = WireWriter::default();
    krl.write_raw(MAGIC).write_u32(FORMAT_VERSION).write_u64(version).write_u64(to_timestamp(generated_at));
    krl.write_u64(0).write_string(b"").write_string(b""); // flags, reserved, comment
    for (ca_blob, serials) in serials_by_ca.iter().filter(|(_, serials)| !serials.is_empty()) {
        krl.write_raw(&[SECTION_CERTIFICATES]).write_length_prefixed(|section| {
            section
                .write_string(ca_blob)
                .write_string(b"") // reserved
                .write_raw(&[SECTION_CERT_SERIAL_LIST])
                .write_length_prefixed(|list| serials.iter().fold(list, |list, serial| list.write_u64(*serial)))
        });
    }
    let blobs: BTreeSet<&[u8]> = banned_keys.iter().map(PublicKey::blob).collect();
    if !blobs.is_empty() {
        krl.write_raw(&[SECTION_EXPLICIT_KEY])
            .write_length_prefixed(|section| blobs.iter().fold(section, |section, blob| section.write_string(blob)));
    }
    krl.into_bytes()
}
