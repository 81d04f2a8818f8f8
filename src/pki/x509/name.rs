//! Encoding, parsing and comparison of distinguished names and general names.

use std::net::IpAddr;

use ipnet::IpNet;
use x509_parser::{
    asn1_rs::Tag as ParsedTag,
    extensions::GeneralName,
    x509::{AttributeTypeAndValue, RelativeDistinguishedName, X509Name},
};
use yasna::{
    DERWriter, Tag,
    tags::{TAG_IA5STRING, TAG_PRINTABLESTRING, TAG_UTF8STRING},
};

use crate::{
    pki::{
        der::{self, DerWriterExt},
        oid,
    },
    spec::x509::{
        Attribute, AttributeError, DnsNameError, MailboxError, OidError, San, SanError, StringType, Subject,
        SubjectError, Subtree, UriError,
    },
};

// The context tags of GeneralName (RFC 5280 section 4.2.1.6).
const RFC822_NAME_TAG: u64 = 1;
const DNS_NAME_TAG: u64 = 2;
const URI_TAG: u64 = 6;
const IP_ADDRESS_TAG: u64 = 7;

/// Why a distinguished name cannot be represented as a [`Subject`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DistinguishedNameError {
    #[error("the attribute {oid} is not text")]
    NotText { oid: String },
    #[error(transparent)]
    Oid(#[from] OidError),
    #[error(transparent)]
    Attribute(#[from] AttributeError),
    #[error(transparent)]
    Subject(#[from] SubjectError),
}

/// Why a general name cannot be represented as a [`San`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum GeneralNameError {
    #[error(transparent)]
    Dns(#[from] DnsNameError),
    #[error(transparent)]
    Uri(#[from] UriError),
    #[error(transparent)]
    Email(#[from] SanError),
    #[error(transparent)]
    Upn(#[from] MailboxError),
    #[error("is not an IP address")]
    MalformedIpAddress,
    #[error("is a malformed UPN")]
    MalformedUpn,
    #[error("is not of the type DNS, IP, URI, email or UPN")]
    UnsupportedType,
}

/// A distinguished name in the form that verifiers compare: a list of RDNs, each a sorted list of attributes.
pub(super) type CanonicalName = Vec<Vec<CanonicalAttribute>>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CanonicalAttribute {
    oid: Vec<u8>,
    value: Vec<u8>,
}

pub fn encode_subject(subject: &Subject) -> Vec<u8> {
    der::encode_sequence(|rdns| {
        for rdn in subject.rdns() {
            rdns.next().write_set_of(|set| rdn.iter().for_each(|attribute| write_attribute(set.next(), attribute)));
        }
    })
}

fn write_attribute(writer: DERWriter, attribute: &Attribute) {
    let tag = match attribute.string_type() {
        StringType::Utf8 => TAG_UTF8STRING,
        StringType::Printable => TAG_PRINTABLESTRING,
        StringType::Ia5 => TAG_IA5STRING,
    };
    writer.write_sequence(|fields| {
        fields.next().write_arcs(attribute.oid().arcs());
        fields.next().write_primitive(tag, attribute.value().as_bytes());
    });
}

pub(super) fn write_uri(writer: DERWriter, uri: &str) {
    writer.write_primitive(Tag::context(URI_TAG), uri.as_bytes());
}

pub(super) fn write_subtree(writer: DERWriter, subtree: &Subtree) {
    writer.write_sequence(|fields| match subtree {
        Subtree::Dns(name) => fields.next().write_primitive(Tag::context(DNS_NAME_TAG), name.as_bytes()),
        Subtree::Email(name) => fields.next().write_primitive(Tag::context(RFC822_NAME_TAG), name.as_bytes()),
        Subtree::Uri(host) => write_uri(fields.next(), host),
        Subtree::Ip(network) => {
            let address_and_mask = match network {
                IpNet::V4(network) => [network.network().octets(), network.netmask().octets()].concat(),
                IpNet::V6(network) => [network.network().octets(), network.netmask().octets()].concat(),
            };
            fields.next().write_primitive(Tag::context(IP_ADDRESS_TAG), &address_and_mask);
        }
    });
}

/// Normalizes `name` like the subject of a spec.
pub(super) fn parse_subject(name: &X509Name) -> Result<Subject, DistinguishedNameError> {
    let parse_attribute = |attribute: &AttributeTypeAndValue| {
        let oid = attribute.attr_type().to_id_string();
        let attribute_type = oid.parse()?;
        let value = decode_attribute_value(attribute).ok_or(DistinguishedNameError::NotText { oid })?;
        Ok(Attribute::new(attribute_type, &value)?)
    };
    let rdns = name.iter().map(|rdn| rdn.iter().map(parse_attribute).collect());
    Ok(Subject::from_rdns(rdns.collect::<Result<_, DistinguishedNameError>>()?)?)
}

/// Normalizes `name` like a SAN of a spec.
pub(super) fn parse_san(name: &GeneralName) -> Result<San, GeneralNameError> {
    Ok(match name {
        GeneralName::DNSName(name) => San::Dns(name.parse()?),
        GeneralName::IPAddress(bytes) => San::Ip(parse_ip_address(bytes).ok_or(GeneralNameError::MalformedIpAddress)?),
        GeneralName::URI(uri) => San::Uri(uri.parse()?),
        GeneralName::RFC822Name(mailbox) => format!("email:{mailbox}").parse()?,
        GeneralName::OtherName(type_id, value) if oid::to_arcs(type_id) == oid::USER_PRINCIPAL_NAME => {
            let upn = yasna::parse_der(value, |value| value.read_tagged(Tag::context(0), |upn| upn.read_utf8string()));
            San::Upn(upn.map_err(|_| GeneralNameError::MalformedUpn)?.parse()?)
        }
        _ => return Err(GeneralNameError::UnsupportedType),
    })
}

pub(super) fn parse_ip_address(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

/// Formats `name` as an RFC 4514 string. A name that is not a valid [`Subject`] is formatted attribute by attribute.
pub(super) fn format_name(name: &X509Name) -> String {
    parse_subject(name).as_ref().map(Subject::to_string).unwrap_or_else(|_| {
        let format_rdn =
            |rdn: &RelativeDistinguishedName| rdn.iter().map(format_attribute).collect::<Vec<_>>().join("+");
        let mut rdns: Vec<String> = name.iter().map(format_rdn).collect();
        rdns.reverse();
        rdns.join(",")
    })
}

fn format_attribute(attribute: &AttributeTypeAndValue) -> String {
    let oid = attribute.attr_type().to_id_string();
    let type_name = oid.parse().map_or(oid, |parsed_oid| Attribute::format_type(&parsed_oid));
    let value = decode_attribute_value(attribute).unwrap_or_else(|| format!("#{}", hex::encode(attribute.as_slice())));
    format!("{type_name}={}", value.replace(char::is_control, "\u{fffd}"))
}

/// Removes differences in string type, ASCII case and repeated whitespace, as OpenSSL does.
pub(super) fn canonicalize(name: &X509Name) -> CanonicalName {
    let canonicalize_attribute = |attribute: &AttributeTypeAndValue| CanonicalAttribute {
        oid: attribute.attr_type().as_bytes().to_vec(),
        value: match decode_attribute_value(attribute) {
            Some(text) => text.split_ascii_whitespace().collect::<Vec<_>>().join(" ").to_ascii_lowercase().into_bytes(),
            None => attribute.as_slice().to_vec(),
        },
    };
    let canonicalize_rdn = |rdn: &RelativeDistinguishedName| {
        let mut attributes: Vec<_> = rdn.iter().map(canonicalize_attribute).collect();
        attributes.sort_unstable();
        attributes
    };
    name.iter().map(canonicalize_rdn).collect()
}

/// Decodes a value of any string type. x509-parser's `as_str` supports only the types that are already UTF-8.
pub(super) fn decode_attribute_value(attribute: &AttributeTypeAndValue) -> Option<String> {
    let bytes = attribute.as_slice();
    match (attribute.attr_value().tag(), bytes.as_chunks(), bytes.as_chunks()) {
        (ParsedTag::BmpString, (units, []), _) => {
            char::decode_utf16(units.iter().copied().map(u16::from_be_bytes)).map(Result::ok).collect()
        }
        (ParsedTag::UniversalString, _, (units, [])) => {
            units.iter().copied().map(u32::from_be_bytes).map(char::from_u32).collect()
        }
        // In practice, all implementations treat T61String as Latin-1.
        (ParsedTag::T61String, ..) => Some(bytes.iter().copied().map(char::from).collect()),
        _ => attribute.as_str().ok().map(str::to_owned),
    }
}
