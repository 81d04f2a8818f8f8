//! Parses the certificates and the private key of an import, on the signing pool because key derivation is slow.

use super::error::Result;
use crate::keys::{BundleInput, PrivateKey, QueuePolicy, SigningPool, import_bundle};
use crate::pki::x509::CertificateBundle;
use crate::spec::Secrets;

/// If both are present, `key` matches the first certificate.
#[derive(Default)]
pub struct ImportedMaterial {
    pub certificates: Option<CertificateBundle>,
    pub key: Option<PrivateKey>,
}

pub async fn parse_import(
    pool: &SigningPool,
    queue_policy: &QueuePolicy,
    certificate_pem: Option<String>,
    secrets: &Secrets,
) -> Result<ImportedMaterial> {
    if certificate_pem.is_none() && !secrets.has_key() {
        return Ok(ImportedMaterial::default());
    }
    let derives_key = secrets.pkcs12.is_some() || secrets.passphrase.is_some();
    let secrets = secrets.clone();
    let parse = move || {
        let [private_key, pkcs12_base64, passphrase] = [&secrets.private_key, &secrets.pkcs12, &secrets.passphrase]
            .map(|secret| secret.as_ref().map(|text| text.as_str()));
        if let (None, Some(key)) = (&certificate_pem, private_key) {
            return Ok(ImportedMaterial { certificates: None, key: Some(PrivateKey::import(key, passphrase)?) });
        }
        let certificate_pem = certificate_pem.as_deref();
        let bundle = import_bundle(BundleInput { certificate_pem, private_key, pkcs12_base64, passphrase })?;
        Ok(ImportedMaterial { certificates: Some(bundle.certificates), key: bundle.key })
    };
    if derives_key { &pool.long_jobs } else { &pool.short_jobs }.run(queue_policy, parse).await?
}
