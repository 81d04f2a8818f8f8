//! OCSP requests and responses (RFC 6960).

use aws_lc_rs::digest::{self, Algorithm, digest};
use yasna::{ASN1Error, ASN1ErrorKind, ASN1Result, BERReader, BERReaderSeq, DERWriter, Tag, models::GeneralizedTime};

use super::{authority::Authority, builder::to_date_time, signature};
use crate::{
    pki::{
        Error, Result, Signer,
        der::{self, DerWriterExt},
        oid,
    },
    spec::{Instant, RevocationReason},
};

const MAX_CERT_IDS: usize = 16;
/// Requests are unauthenticated and the signed response repeats their serials, so the length is limited to the 20
/// bytes of RFC 5280 plus a sign byte.
const MAX_SERIAL_LENGTH: usize = 21;
/// RFC 8954 section 2.1.
const MAX_NONCE_LENGTH: usize = 32;
const RESPONSE_STATUS_SUCCESSFUL: i64 = 0;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// 1 to 16 entries.
    pub cert_ids: Vec<CertId>,
    /// The value of the nonce extension.
    pub nonce: Option<Vec<u8>>,
}

pub struct ResponseTemplate<'a> {
    pub responses: &'a [SingleResponse],
    pub this_update: Instant,
    pub next_update: Instant,
    pub nonce: Option<&'a [u8]>,
    /// DER certificates that help the client to verify the signature.
    pub certificates: &'a [&'a [u8]],
}

/// Identifies a certificate in a request.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CertId {
    /// The request's encoding, which clients match byte for byte in the response.
    der: Vec<u8>,
    hash_oid: Vec<u64>,
    issuer_name_hash: Vec<u8>,
    issuer_key_hash: Vec<u8>,
    serial: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum CertStatus {
    Good,
    Unknown,
    Revoked { revoked_at: Instant, reason: RevocationReason },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SingleResponse {
    pub cert_id: CertId,
    pub status: CertStatus,
}

/// The values of `OCSPResponseStatus` for a response that has no body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorStatus {
    MalformedRequest = 1,
    /// The request is for a certificate of another CA.
    Unauthorized = 6,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the OCSP request is malformed")]
pub struct MalformedRequest;

impl CertId {
    /// Big-endian, without leading zeros.
    pub fn serial(&self) -> &[u8] {
        der::trim_leading_zeros(&self.serial)
    }

    /// Returns true if the hashes of both the issuer's key and the issuer's name match `authority`.
    pub fn matches_issuer(&self, authority: &Authority) -> bool {
        find_hash_algorithm(&self.hash_oid).is_some_and(|algorithm| {
            digest(algorithm, &authority.identity.key_bytes).as_ref() == self.issuer_key_hash
                && digest(algorithm, &authority.identity.subject).as_ref() == self.issuer_name_hash
        })
    }
}

pub fn parse_request(der: &[u8]) -> std::result::Result<Request, MalformedRequest> {
    yasna::parse_der(der, |reader| {
        reader.read_sequence(|request| {
            let parsed = request.next().read_sequence(|tbs_request| {
                skip_optional_field(tbs_request, 0)?; // version
                skip_optional_field(tbs_request, 1)?; // requestorName
                let cert_ids = read_request_list(tbs_request.next())?;
                let nonce = tbs_request.read_optional(|field| field.read_tagged(Tag::context(2), read_nonce))?;
                Ok(Request { cert_ids, nonce: nonce.flatten() })
            })?;
            skip_optional_field(request, 0)?; // optionalSignature
            Ok(parsed)
        })
    })
    .map_err(|_| MalformedRequest)
}

pub fn encode_error_response(status: ErrorStatus) -> Vec<u8> {
    der::encode_sequence(|response| response.next().write_enum(status as i64))
}

/// Signs with the key of `authority` itself.
pub fn sign_response(authority: &Authority, template: &ResponseTemplate, signer: &dyn Signer) -> Result<Vec<u8>> {
    let ResponseTemplate { responses, this_update, next_update, nonce, certificates } = *template;
    authority.identity.check_signer(signer)?;
    let (this_update, next_update) = (to_generalized_time(this_update)?, to_generalized_time(next_update)?);
    let key_hash = digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &authority.identity.key_bytes);
    let response_data = yasna::try_construct_der(|writer| {
        writer.write_sequence(|data| {
            data.next().write_tagged(Tag::context(2), |responder_id| responder_id.write_bytes(key_hash.as_ref()));
            data.next().write_generalized_time(&this_update); // producedAt
            data.next().write_sequence(|list| {
                responses.iter().try_for_each(|response| {
                    list.next().write_sequence(|fields| -> Result<()> {
                        fields.next().write_der(&response.cert_id.der);
                        write_status(fields.next(), response.status)?;
                        fields.next().write_generalized_time(&this_update);
                        fields.next().write_tagged(Tag::context(0), |time| time.write_generalized_time(&next_update));
                        Ok(())
                    })
                })
            })?;
            if let Some(nonce) = nonce {
                data.next().write_explicit_sequence(1, |extensions| {
                    extensions.next().write_sequence(|extension| {
                        extension.next().write_arcs(oid::OCSP_NONCE);
                        extension.next().write_bytes(nonce);
                    });
                });
            }
            Ok::<_, Error>(())
        })
    })?;
    let basic_response = signature::sign_with_certificates(&response_data, certificates, signer)?;
    Ok(der::encode_sequence(|response| {
        response.next().write_enum(RESPONSE_STATUS_SUCCESSFUL);
        response.next().write_explicit_sequence(0, |response_bytes| {
            response_bytes.next().write_arcs(oid::OCSP_BASIC_RESPONSE);
            response_bytes.next().write_bytes(&basic_response);
        });
    }))
}

fn write_status(writer: DERWriter, status: CertStatus) -> Result<()> {
    match status {
        CertStatus::Good => writer.write_primitive(Tag::context(0), &[]),
        CertStatus::Unknown => writer.write_primitive(Tag::context(2), &[]),
        CertStatus::Revoked { revoked_at, reason } => {
            let revocation_time = to_generalized_time(revoked_at)?;
            writer.write_implicit_sequence(1, |revoked_info| {
                revoked_info.next().write_generalized_time(&revocation_time);
                // As in a CRL, the reason code is absent instead of `unspecified` (RFC 5280 section 5.3.1).
                if reason != RevocationReason::Unspecified {
                    revoked_info.next().write_tagged(Tag::context(0), |code| code.write_enum(reason.code().into()));
                }
            });
        }
    }
    Ok(())
}

fn to_generalized_time(instant: Instant) -> Result<GeneralizedTime> {
    to_date_time(instant).map(GeneralizedTime::from_datetime)
}

fn read_request_list(reader: BERReader) -> ASN1Result<Vec<CertId>> {
    let mut cert_ids = Vec::new();
    reader.read_sequence_of(|reader| {
        reader.read_sequence(|request| {
            ensure(cert_ids.len() < MAX_CERT_IDS)?;
            cert_ids.push(read_cert_id(request.next())?);
            skip_optional_field(request, 0) // singleRequestExtensions
        })
    })?;
    ensure(!cert_ids.is_empty())?;
    Ok(cert_ids)
}

/// Returns the value of the nonce extension in `requestExtensions`.
fn read_nonce(reader: BERReader) -> ASN1Result<Option<Vec<u8>>> {
    let mut nonce = None;
    reader.read_sequence_of(|reader| {
        reader.read_sequence(|extension| {
            let id = extension.next().read_oid()?;
            extension.read_optional(|critical| critical.read_bool())?;
            let value = extension.next().read_bytes()?;
            if id.components() == oid::OCSP_NONCE {
                // RFC 2560 did not specify the syntax, so some clients omit the inner OCTET STRING.
                let length =
                    yasna::parse_der(&value, |inner| inner.read_bytes()).map_or(value.len(), |bytes| bytes.len());
                ensure((1..=MAX_NONCE_LENGTH).contains(&length) && nonce.replace(value).is_none())?;
            }
            Ok(())
        })
    })?;
    Ok(nonce)
}

fn read_cert_id(reader: BERReader) -> ASN1Result<CertId> {
    let (cert_id, der) = reader.read_with_buffer(|reader| {
        reader.read_sequence(|fields| {
            let hash_oid = fields.next().read_sequence(|algorithm| {
                let hash_oid = algorithm.next().read_oid()?.into_components();
                algorithm.read_optional(|parameters| parameters.read_null())?;
                Ok(hash_oid)
            })?;
            let (issuer_name_hash, issuer_key_hash) = (fields.next().read_bytes()?, fields.next().read_bytes()?);
            let hash_length = find_hash_algorithm(&hash_oid).map(Algorithm::output_len);
            ensure(hash_length == Some(issuer_name_hash.len()) && hash_length == Some(issuer_key_hash.len()))?;
            // A negative serial has the same bytes as some positive serial, and must not receive its status.
            let (serial, is_positive) = fields.next().read_bigint_bytes()?;
            ensure(is_positive && serial.len() <= MAX_SERIAL_LENGTH)?;
            Ok(CertId { der: Vec::new(), hash_oid, issuer_name_hash, issuer_key_hash, serial })
        })
    })?;
    Ok(CertId { der: der.to_vec(), ..cert_id })
}

fn find_hash_algorithm(hash_oid: &[u64]) -> Option<&'static Algorithm> {
    match hash_oid {
        oid::SHA1 => Some(&digest::SHA1_FOR_LEGACY_USE_ONLY),
        oid::SHA224 => Some(&digest::SHA224),
        oid::SHA256 => Some(&digest::SHA256),
        oid::SHA384 => Some(&digest::SHA384),
        oid::SHA512 => Some(&digest::SHA512),
        _ => None,
    }
}

fn skip_optional_field(fields: &mut BERReaderSeq, tag_number: u64) -> ASN1Result<()> {
    fields.read_optional(|field| field.read_tagged(Tag::context(tag_number), |value| value.read_der())).map(drop)
}

fn ensure(condition: bool) -> ASN1Result<()> {
    if condition { Ok(()) } else { Err(ASN1Error::new(ASN1ErrorKind::Invalid)) }
}
