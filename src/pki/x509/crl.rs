//! The content of certificate revocation lists (RFC 5280 section 5).

use rcgen::{
    CertificateRevocationListParams, CrlDistributionPoint, CrlIssuingDistributionPoint, KeyIdMethod, RevokedCertParams,
};
use x509_parser::extensions::{DistributionPointName, GeneralName, ParsedExtension};

use super::{
    builder::{self, CaIdentity},
    certificate::parse_der,
};
use crate::{
    pki::{Result, Signer},
    spec::{Instant, RevocationReason},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RevokedCertificate {
    /// Big-endian.
    pub serial: Vec<u8>,
    pub revoked_at: Instant,
    pub reason: RevocationReason,
}

#[derive(Debug, Clone)]
pub struct CrlTemplate {
    pub number: u64,
    pub this_update: Instant,
    /// Must be later than `this_update`.
    pub next_update: Instant,
    /// Owned, so that the serials of a large CRL are moved to rcgen instead of copied.
    pub revoked: Vec<RevokedCertificate>,
    /// Limits the CRL to the certificates whose distribution point has one of these ASCII URIs. Empty means no limit.
    pub scope: Vec<String>,
}

impl CrlTemplate {
    pub(super) fn sign(self, issuer: &CaIdentity, signer: &dyn Signer) -> Result<Vec<u8>> {
        let mut revoked_certs = Vec::with_capacity(self.revoked.len());
        for entry in self.revoked {
            revoked_certs.push(RevokedCertParams {
                serial_number: entry.serial.into(),
                revocation_time: builder::to_date_time(entry.revoked_at)?,
                reason_code: to_rcgen_reason(entry.reason),
                invalidity_date: None,
            });
        }
        let params = CertificateRevocationListParams {
            this_update: builder::to_date_time(self.this_update)?,
            next_update: builder::to_date_time(self.next_update)?,
            crl_number: self.number.into(),
            issuing_distribution_point: (!self.scope.is_empty()).then_some(CrlIssuingDistributionPoint {
                distribution_point: CrlDistributionPoint { uris: self.scope },
                scope: None,
            }),
            revoked_certs,
            // rcgen derives a CRL's authority key identifier from this field, not from the issuer.
            key_identifier_method: KeyIdMethod::PreSpecified(issuer.key_id.clone()),
        };
        builder::sign_crl(params, issuer, signer)
    }
}

/// Returns the last ASCII URI among the CRL distribution points of the DER `certificate`.
pub fn find_distribution_point(certificate: &[u8]) -> Result<Option<String>> {
    let certificate = parse_der(certificate)?;
    let points = certificate.extensions().iter().filter_map(|extension| match extension.parsed_extension() {
        ParsedExtension::CRLDistributionPoints(points) => Some(&points.points),
        _ => None,
    });
    let names = points.flatten().filter_map(|point| match &point.distribution_point {
        Some(DistributionPointName::FullName(names)) => Some(names),
        _ => None,
    });
    Ok(names.flatten().rev().find_map(|name| match name {
        GeneralName::URI(uri) if uri.is_ascii() => Some((*uri).to_owned()),
        _ => None,
    }))
}

fn to_rcgen_reason(reason: RevocationReason) -> Option<rcgen::RevocationReason> {
    Some(match reason {
        // RFC 5280 section 5.3.1: the reason code should be absent instead of `unspecified`.
        RevocationReason::Unspecified => return None,
        RevocationReason::KeyCompromise => rcgen::RevocationReason::KeyCompromise,
        RevocationReason::CaCompromise => rcgen::RevocationReason::CaCompromise,
        RevocationReason::AffiliationChanged => rcgen::RevocationReason::AffiliationChanged,
        RevocationReason::Superseded => rcgen::RevocationReason::Superseded,
        RevocationReason::CessationOfOperation => rcgen::RevocationReason::CessationOfOperation,
        RevocationReason::PrivilegeWithdrawn => rcgen::RevocationReason::PrivilegeWithdrawn,
    })
}
