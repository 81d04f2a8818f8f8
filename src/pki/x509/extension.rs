//! Certificate extensions as rcgen parameters, with the criticality that RFC 5280 section 4.2 requires.

use std::collections::BTreeSet;

use rcgen::{
    BasicConstraints, CertificateParams, CrlDistributionPoint, CustomExtension, ExtendedKeyUsagePurpose, IsCa,
    KeyUsagePurpose, SanType,
};

use super::name;
use crate::{
    pki::{
        Error, OrInternal, Result,
        der::{self, DerWriterExt},
        oid,
    },
    spec::x509::{ExtendedKeyUsage, KeyUsage, NameConstraints, Profile, San},
};

/// The CRL distribution point and the authority information to include in a certificate. URLs must be ASCII.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RevocationUrls {
    pub crl: Option<String>,
    /// Another name of the distribution point, which identifies the CA's key independently of the server's URL.
    pub crl_alias: Option<String>,
    pub ocsp: Option<String>,
    pub ca_issuers: Option<String>,
}

pub(super) fn add_leaf_extensions(params: &mut CertificateParams, profile: &Profile) -> Result<()> {
    // With `IsCa::NoCa`, rcgen omits both basicConstraints and the subject key identifier.
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = profile.key_usages.iter().copied().map(to_rcgen_key_usage).collect();
    let sans = profile.sans.iter().map(to_rcgen_san);
    params.subject_alt_names = sans.collect::<std::result::Result<_, _>>().or_internal("encode a SAN")?;
    add_extended_key_usage(params, &profile.usages);
    // rcgen panics on an OID that DER cannot encode, such as 9.9. `spec` rejects those when it parses them.
    for extension in &profile.extensions {
        let mut custom = CustomExtension::from_oid_content(extension.oid.arcs(), extension.value().to_vec());
        custom.set_criticality(extension.critical);
        params.custom_extensions.push(custom);
    }
    Ok(())
}

pub(super) fn add_ca_extensions(params: &mut CertificateParams, path_length: Option<u8>) {
    params.is_ca = IsCa::Ca(path_length.map_or(BasicConstraints::Unconstrained, BasicConstraints::Constrained));
    // digitalSignature is for OCSP responses.
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
}

/// Uses a custom extension because rcgen has no URI subtrees.
pub(super) fn add_name_constraints(params: &mut CertificateParams, constraints: &NameConstraints) {
    if constraints.is_empty() {
        return;
    }
    let value = der::encode_sequence(|fields| {
        for (tag_number, subtrees) in [(0, &constraints.permitted), (1, &constraints.excluded)] {
            if !subtrees.is_empty() {
                fields.next().write_implicit_sequence(tag_number, |list| {
                    subtrees.iter().for_each(|subtree| name::write_subtree(list.next(), subtree));
                });
            }
        }
    });
    add_critical_extension(params, oid::NAME_CONSTRAINTS, value);
}

pub(super) fn add_revocation_urls(params: &mut CertificateParams, urls: &RevocationUrls) -> Result<()> {
    let (crl_uris, access) =
        ([&urls.crl, &urls.crl_alias], [(oid::OCSP, &urls.ocsp), (oid::CA_ISSUERS, &urls.ca_issuers)]);
    // rcgen panics on a distribution point that is not ASCII.
    if let Some(url) = crl_uris.into_iter().chain(access.map(|(_, url)| url)).flatten().find(|url| !url.is_ascii()) {
        return Err(Error::internal("encode a revocation URL", format_args!("{url} is not ASCII")));
    }
    let uris: Vec<_> = crl_uris.into_iter().flatten().cloned().collect();
    if !uris.is_empty() {
        params.crl_distribution_points.push(CrlDistributionPoint { uris });
    }
    // rcgen has no authorityInfoAccess.
    if access.iter().any(|(_, url)| url.is_some()) {
        let value = der::encode_sequence(|descriptions| {
            for (method, url) in access {
                let Some(url) = url else { continue };
                descriptions.next().write_sequence(|description| {
                    description.next().write_arcs(method);
                    name::write_uri(description.next(), url);
                });
            }
        });
        params.custom_extensions.push(CustomExtension::from_oid_content(oid::AUTHORITY_INFO_ACCESS, value));
    }
    Ok(())
}

fn add_extended_key_usage(params: &mut CertificateParams, usages: &BTreeSet<ExtendedKeyUsage>) {
    let oids = || usages.iter().map(|usage| usage.oid().arcs());
    // It must be critical for a time-stamping authority (RFC 3161 section 2.3), and rcgen never marks it critical.
    if oids().eq([oid::TIME_STAMPING]) {
        let value = der::encode_sequence(|list| list.next().write_arcs(oid::TIME_STAMPING));
        add_critical_extension(params, oid::EXTENDED_KEY_USAGE, value);
    } else {
        params.extended_key_usages = oids().map(|arcs| ExtendedKeyUsagePurpose::Other(arcs.to_vec())).collect();
    }
}

fn add_critical_extension(params: &mut CertificateParams, oid: &[u64], value: Vec<u8>) {
    let mut extension = CustomExtension::from_oid_content(oid, value);
    extension.set_criticality(true);
    params.custom_extensions.push(extension);
}

fn to_rcgen_san(san: &San) -> std::result::Result<SanType, rcgen::Error> {
    Ok(match san {
        San::Dns(name) => SanType::DnsName(name.as_str().try_into()?),
        San::Ip(address) => SanType::IpAddress(*address),
        San::Uri(uri) => SanType::URI(uri.as_str().try_into()?),
        San::Email(mailbox) => SanType::Rfc822Name(mailbox.to_string().try_into()?),
        San::Upn(mailbox) => SanType::OtherName((oid::USER_PRINCIPAL_NAME.to_vec(), mailbox.to_string().into())),
    })
}

fn to_rcgen_key_usage(usage: KeyUsage) -> KeyUsagePurpose {
    match usage {
        KeyUsage::DigitalSignature => KeyUsagePurpose::DigitalSignature,
        KeyUsage::ContentCommitment => KeyUsagePurpose::ContentCommitment,
        KeyUsage::KeyEncipherment => KeyUsagePurpose::KeyEncipherment,
        KeyUsage::DataEncipherment => KeyUsagePurpose::DataEncipherment,
        KeyUsage::KeyAgreement => KeyUsagePurpose::KeyAgreement,
        KeyUsage::EncipherOnly => KeyUsagePurpose::EncipherOnly,
        KeyUsage::DecipherOnly => KeyUsagePurpose::DecipherOnly,
    }
}
