//! The SSH wire encoding (RFC 4251 section 5), for the structures that ssh-key cannot encode.

use crate::spec::Instant;

#[derive(Default)]
pub(super) struct WireWriter(Vec<u8>);

impl WireWriter {
    pub fn write_raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn write_u32(&mut self, value: u32) -> &mut Self {
        self.write_raw(&value.to_be_bytes())
    }

    pub fn write_u64(&mut self, value: u64) -> &mut Self {
        self.write_raw(&value.to_be_bytes())
    }

    pub fn write_string(&mut self, bytes: &[u8]) -> &mut Self {
        self.write_length_prefixed(|writer| writer.write_raw(bytes))
    }

    /// Writes the output of `write_content` as a `string`.
    pub fn write_length_prefixed(&mut self, write_content: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.write_u32(0).0.len();
        write_content(self);
        let length = u32::try_from(self.0.len() - start).unwrap_or(u32::MAX);
        self.0.splice(start - size_of::<u32>()..start, length.to_be_bytes());
        self
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

/// Returns the algorithm name at the start of an encoded key or certificate.
pub(super) fn read_algorithm_name(blob: &[u8]) -> Option<&str> {
    let (length, rest) = blob.split_first_chunk()?;
    str::from_utf8(rest.get(..u32::from_be_bytes(*length).try_into().ok()?)?).ok()
}

pub(super) fn to_timestamp(instant: Instant) -> u64 {
    instant.unix().unsigned_abs()
}
