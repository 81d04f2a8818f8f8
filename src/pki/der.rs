//! DER helpers for the structures that rcgen cannot encode.

use x509_parser::asn1_rs::{self, Any, FromDer};
use yasna::{ASN1Result, DERWriter, DERWriterSeq, Tag, models::ObjectIdentifier};
use zeroize::Zeroizing;

pub trait DerWriterExt {
    fn write_arcs(self, arcs: &[u64]);
    /// Writes `bytes` as the content of a primitive value. yasna's string writers panic on a character that is outside
    /// the string type's alphabet.
    fn write_primitive(self, tag: Tag, bytes: &[u8]);
    fn write_explicit_sequence(self, tag_number: u64, write_fields: impl FnOnce(&mut DERWriterSeq));
    fn write_implicit_sequence(self, tag_number: u64, write_fields: impl FnOnce(&mut DERWriterSeq));
}

impl DerWriterExt for DERWriter<'_> {
    fn write_arcs(self, arcs: &[u64]) {
        self.write_oid(&ObjectIdentifier::from_slice(arcs));
    }

    fn write_primitive(self, tag: Tag, bytes: &[u8]) {
        self.write_tagged_implicit(tag, |writer| writer.write_bytes(bytes));
    }

    fn write_explicit_sequence(self, tag_number: u64, write_fields: impl FnOnce(&mut DERWriterSeq)) {
        self.write_tagged(Tag::context(tag_number), |writer| writer.write_sequence(write_fields));
    }

    fn write_implicit_sequence(self, tag_number: u64, write_fields: impl FnOnce(&mut DERWriterSeq)) {
        self.write_tagged_implicit(Tag::context(tag_number), |writer| writer.write_sequence(write_fields));
    }
}

pub fn encode_sequence(write_fields: impl FnOnce(&mut DERWriterSeq)) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_sequence(write_fields))
}

/// Returns the complete encoding of each element of the SEQUENCE `der`, without copying.
pub fn split_sequence(der: &[u8]) -> Result<Vec<&[u8]>, asn1_rs::Error> {
    let mut remaining = Any::from_der(der)?.1.data;
    let mut elements = Vec::new();
    while !remaining.is_empty() {
        let (rest, _) = Any::from_der(remaining)?;
        elements.push(&remaining[..remaining.len() - rest.len()]);
        remaining = rest;
    }
    Ok(elements)
}

/// Parses a SEQUENCE of exactly `N` integers, such as an RSA key or an ECDSA signature. Each is returned in minimal
/// big-endian two's complement, which is also the content of an SSH `mpint`.
pub fn parse_integers<const N: usize>(der: &[u8]) -> ASN1Result<[Zeroizing<Vec<u8>>; N]> {
    yasna::parse_der(der, |reader| {
        reader.read_sequence(|reader| {
            let mut integers = std::array::from_fn(|_| Zeroizing::default());
            for integer in &mut integers {
                *integer = Zeroizing::new(reader.next().read_bigint_bytes()?.0);
            }
            Ok(integers)
        })
    })
}

pub fn trim_leading_zeros(mut integer: &[u8]) -> &[u8] {
    while let [0, rest @ ..] = integer {
        integer = rest;
    }
    integer
}
