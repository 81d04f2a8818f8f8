//! Exports a certificate as files. A private key leaves the server only here, and each download records an event.

use std::sync::Arc;

use zeroize::Zeroizing;

use super::kind::CertificateKind;
use super::ssh::Ssh;
use super::stored::StoredCertificate;
use super::x509::X509;
use crate::auth::Permission;
use crate::keys::{Pkcs12Encryption, PrivateKey, SigningPool, export_pkcs12};
use crate::pki::ssh::{format_certificate, parse_certified_key};
use crate::pki::x509::certificate_to_pem;
use crate::service::authentication::RequestContext;
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::event::EventAction;
use crate::service::issuers::{IssuerRegistry, IssuerSnapshot};
use crate::service::retry::commit;
use crate::spec::{Digest, Name};
use crate::store::{CertificateLookup, Store};

pub struct CertificateExporter {
    store: Arc<Store>,
    clock: Clock,
    registry: Arc<IssuerRegistry>,
    pool: Arc<SigningPool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum X509File {
    Cert,
    CertDer,
    Chain,
    FullChain,
    Ca,
    Key,
    Bundle,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SshFile {
    Cert,
    Key,
    PublicKey,
}

pub struct FileRequest {
    pub name: Name,
    pub lookup: CertificateLookup,
    /// If set, any other generation is rejected, so that separately downloaded files match.
    pub generation: Option<i64>,
}

struct ExportSource<K: CertificateKind> {
    name: Name,
    stored: StoredCertificate<K>,
    issuers: Arc<IssuerSnapshot>,
    private_key: Option<PrivateKey>,
}

impl CertificateExporter {
    pub(in crate::service) fn new(
        store: &Arc<Store>,
        clock: &Clock,
        registry: &Arc<IssuerRegistry>,
        pool: &Arc<SigningPool>,
    ) -> Self {
        Self { store: store.clone(), clock: clock.clone(), registry: registry.clone(), pool: pool.clone() }
    }

    /// `will_send` receives the content's digest. If it returns false, as for a 304, no key download is recorded.
    pub async fn export_x509_file(
        &self,
        context: &RequestContext,
        file: X509File,
        request: FileRequest,
        will_send: impl FnOnce(&Digest) -> bool,
    ) -> Result<Zeroizing<Vec<u8>>> {
        let permission =
            if matches!(file, X509File::Key | X509File::Bundle) { Permission::ReadKey } else { Permission::Read };
        let source = self.load_source::<X509>(context, request, permission).await?;
        let status = source.stored.clone().into_document(&source.name, &source.issuers, self.clock.now()).status;
        let (chain, ca) = status.map(|status| (status.chain, status.ca)).unwrap_or_default();
        let key_pem = Zeroizing::new(source.private_key.as_ref().map(PrivateKey::to_pem).unwrap_or_default());
        let certificate_pem = certificate_to_pem(&source.stored.certificate);
        let content = Zeroizing::new(match file {
            X509File::CertDer => source.stored.certificate.clone(),
            X509File::Cert => certificate_pem.into(),
            X509File::Chain => chain.as_bytes().into(),
            X509File::Ca if ca.is_empty() => return Err(Error::RootNotStored),
            X509File::Ca => ca.as_bytes().into(),
            X509File::Key => key_pem.as_bytes().into(),
            X509File::FullChain | X509File::Bundle => [key_pem.as_str(), &certificate_pem, &chain].concat().into(),
        });
        if source.private_key.is_some() && will_send(&Digest::of(&content)) {
            self.record_key_download(context, &source).await?;
        }
        Ok(content)
    }

    /// See [`Self::export_x509_file`] for `will_send`.
    pub async fn export_ssh_file(
        &self,
        context: &RequestContext,
        file: SshFile,
        request: FileRequest,
        will_send: impl FnOnce(&Digest) -> bool,
    ) -> Result<Zeroizing<Vec<u8>>> {
        let permission = if file == SshFile::Key { Permission::ReadKey } else { Permission::Read };
        let source = self.load_source::<Ssh>(context, request, permission).await?;
        let text = match &source.private_key {
            Some(key) => key.to_openssh(source.name.as_str())?,
            None if file == SshFile::Cert => format_certificate(&source.stored.certificate) + "\n",
            None => format!("{}\n", parse_certified_key(&source.stored.certificate)?),
        };
        let content = Zeroizing::new(text.into_bytes());
        if source.private_key.is_some() && will_send(&Digest::of(&content)) {
            self.record_key_download(context, &source).await?;
        }
        Ok(content)
    }

    pub async fn export_pkcs12(
        &self,
        context: &RequestContext,
        request: FileRequest,
        password: Zeroizing<String>,
        encryption: Pkcs12Encryption,
    ) -> Result<Zeroizing<Vec<u8>>> {
        let source = self.load_source::<X509>(context, request, Permission::ReadKey).await?;
        let ExportSource { name, stored, issuers, private_key } = &source;
        let mut chain = vec![stored.certificate.clone()];
        chain.extend(stored.find_issuer_key(issuers).into_iter().flat_map(|key| key.intermediates()).map(Vec::from));
        chain.extend(
            stored.record.imported_chain.iter().flat_map(|chain| &chain.intermediates).map(|der| der.0.clone()),
        );
        let (alias, key) = (name.to_string(), private_key.clone().ok_or(Error::PrivateKeyNotStored)?);
        let encode = move || {
            let chain: Vec<_> = chain.iter().map(Vec::as_slice).collect();
            export_pkcs12(&alias, &key, &chain, &password, encryption).map(Zeroizing::new)
        };
        let content = self.pool.short_jobs.run(context.queue_policy(), encode).await??;
        self.record_key_download(context, &source).await?;
        Ok(content)
    }

    /// Decrypts the private key if `permission` is `ReadKey`.
    async fn load_source<K: CertificateKind>(
        &self,
        context: &RequestContext,
        FileRequest { name, lookup, generation }: FileRequest,
        permission: Permission,
    ) -> Result<ExportSource<K>> {
        let stored = StoredCertificate::<K>::decode_for(context.caller(), permission, &name, lookup.row)?;
        if let Some(requested) = generation.filter(|requested| *requested != stored.generation) {
            return Err(Error::GenerationMismatch { requested, current: stored.generation });
        }
        let issuers = self.registry.load(lookup.epochs.issuers).await?;
        let decrypt = || stored.decrypt_private_key(&name, issuers.encryptor());
        let private_key = (permission == Permission::ReadKey).then(decrypt).transpose()?;
        Ok(ExportSource { name, stored, issuers, private_key })
    }

    async fn record_key_download<K: CertificateKind>(
        &self,
        context: &RequestContext,
        source: &ExportSource<K>,
    ) -> Result<()> {
        let attempt = |context: RequestContext| async move {
            let caller = context.caller();
            caller.require_access(Permission::ReadKey, &source.name)?;
            if !source.stored.is_accessible(caller, &source.name) {
                return Err(Error::NotFound { kind: "certificate", name: source.name.clone() });
            }
            let (mut write, event) =
                (context.begin_write()?, source.stored.create_event(caller, EventAction::KeyDownloaded));
            write.events.push(event.to_row(self.clock.now(), &source.name, source.stored.policy())?);
            commit(&self.store, write).await
        };
        context.retry_on_conflict(&source.name, attempt).await
    }
}
