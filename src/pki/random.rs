//! Random bytes and serial numbers.

use std::sync::{Mutex, PoisonError};

/// The number of consecutive serials that share one prefix.
const SERIALS_PER_PREFIX: u16 = 512;

struct SerialPrefix {
    bytes: [u8; 4],
    remaining_uses: u16,
}

/// Returns bytes from the cryptographically secure generator.
pub fn generate_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    // AWS-LC itself aborts the process if the system has no entropy. Continuing with zeros must never happen.
    if aws_lc_rs::rand::fill(&mut bytes).is_err() {
        std::process::abort();
    }
    bytes
}

/// Returns a positive 16-byte serial (RFC 5280 section 4.1.2.2): the shared prefix and 96 random bits.
pub fn generate_x509_serial() -> Vec<u8> {
    [&next_serial_prefix()[..], &generate_bytes::<12>()].concat()
}

/// Returns a non-zero serial. The store's unique index detects a collision, and the caller then signs again.
pub fn generate_ssh_serial() -> u64 {
    u64::from(u32::from_be_bytes(next_serial_prefix())) << 32 | u64::from(u32::from_be_bytes(generate_bytes()))
}

/// Consecutive serials share a random prefix, so that a commit writes one page of the serial index instead of one per
/// certificate. The first byte is 0x10 to 0x7f, which makes every serial positive and of equal width in hex.
fn next_serial_prefix() -> [u8; 4] {
    static CURRENT: Mutex<SerialPrefix> = Mutex::new(SerialPrefix { bytes: [0; 4], remaining_uses: 0 });
    let mut prefix = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
    if prefix.remaining_uses == 0 {
        *prefix = SerialPrefix { bytes: generate_bytes(), remaining_uses: SERIALS_PER_PREFIX };
        prefix.bytes[0] = 0x10 + prefix.bytes[0] % 0x70;
    }
    prefix.remaining_uses -= 1;
    prefix.bytes
}
