//! X.509 helpers: verify the server's certificates with OpenSSL and webpki, and generate certificates to import.

use std::time::Duration;

use rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{
    BorrowedCertRevocationList, CertRevocationList, EndEntityCert, KeyUsage, RevocationCheckDepth,
    RevocationOptionsBuilder,
};

use super::{Client, JsonExt, ScratchDir, Value};

/// Returns a directory with the public files of the certificate at `path`, plus `key.pem` if the server stores the key.
pub async fn download_files(server: &Client, path: &str) -> ScratchDir {
    let directory = ScratchDir::new();
    for file in ["cert.pem", "chain.pem", "fullchain.pem", "ca.pem"] {
        directory.write(file, server.download(format!("{path}/{file}")).await);
    }
    let key = server.get(format!("{path}/key.pem")).await;
    if key.status == 200 {
        directory.write("key.pem", &key.bytes);
    }
    directory
}

impl ScratchDir {
    /// The command that verifies the files written by [`download_files`].
    pub fn verify_command(options: &str) -> String {
        format!(
            "openssl verify -x509_strict -no-CApath -no-CAstore -CAfile ca.pem -untrusted fullchain.pem {options} cert.pem"
        )
    }

    #[track_caller]
    pub fn verify_certificate(&self, options: &str) {
        assert_eq!(self.run_shell(&Self::verify_command(options)), "cert.pem: OK\n");
    }
}

/// Returns the `openssl x509 -text` output for the certificate of `resource`.
#[track_caller]
pub fn dump_x509_text(resource: &Value) -> String {
    let directory = ScratchDir::new();
    directory.write("cert.pem", resource["status"]["certificate"].str());
    directory.run_shell("openssl x509 -in cert.pem -noout -text -nameopt RFC2253,-esc_msb")
}

/// Verifies the certificate in `status` with webpki at `unix_time`. Also checks revocation if `crl` is provided.
pub fn webpki_verify(status: &Value, unix_time: i64, crl: Option<&[u8]>) -> Result<(), webpki::Error> {
    let read_certificates =
        |part: &str| decode_pem_blocks(status[part].str()).into_iter().map(CertificateDer::from).collect::<Vec<_>>();
    let (leaf, chain, roots) = (read_certificates("certificate"), read_certificates("chain"), read_certificates("ca"));
    let anchors = roots.iter().map(webpki::anchor_from_trusted_cert).collect::<Result<Vec<_>, _>>()?;
    let crl = crl.map(BorrowedCertRevocationList::from_der).transpose()?.map(CertRevocationList::from);
    let crls: Vec<_> = crl.iter().collect();
    let revocation = RevocationOptionsBuilder::new(&crls)
        .ok()
        .map(|builder| builder.with_depth(RevocationCheckDepth::EndEntity).build());
    let time = UnixTime::since_unix_epoch(Duration::from_secs(unix_time.try_into().unwrap()));
    EndEntityCert::try_from(&leaf[0])?
        .verify_for_usage(
            webpki::ALL_VERIFICATION_ALGS,
            &anchors,
            &chain,
            time,
            KeyUsage::server_auth(),
            revocation,
            None,
        )
        .map(drop)
}

pub fn decode_pem_blocks(text: &str) -> Vec<Vec<u8>> {
    pem::parse_many(text).unwrap().into_iter().map(pem::Pem::into_contents).collect()
}

#[track_caller]
pub fn decode_pem(text: &str) -> Vec<u8> {
    pem::parse(text).unwrap().into_contents()
}

/// Generates `NAME.key` and the CA certificate `NAME.pem` with OpenSSL. `options` are passed to `openssl req`.
#[track_caller]
pub fn generate_external_ca(directory: &ScratchDir, name: &str, options: &str) {
    let extensions = "-addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign,cRLSign";
    generate_external_leaf(directory, name, &format!("-days 3650 {extensions} {options}"));
}

/// Generates `NAME.key` and the certificate `NAME.pem` with OpenSSL. The certificate is self-signed unless `options`
/// contains `-CA` and `-CAkey`.
#[track_caller]
pub fn generate_external_leaf(directory: &ScratchDir, name: &str, options: &str) {
    let config = "[req]\ndistinguished_name=dn\nx509_extensions=ext\n[dn]\n[ext]\nsubjectKeyIdentifier=hash\n";
    directory.write("external.cnf", config);
    let aki_option = if options.contains("-CA ") { "-addext authorityKeyIdentifier=keyid" } else { "" };
    directory.run_shell(&format!(
        "test -e {name}.key || openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out {name}.key
         openssl req -config external.cnf -x509 -key {name}.key -subj /CN={name} -days 90 {aki_option} {options} \
         -out {name}.pem"
    ));
}
