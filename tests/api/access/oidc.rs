//! A mock OpenID provider on a loopback port, with failure modes, and JWT signing keys.

use std::sync::{Arc, Mutex};

use jsonwebtoken::{Algorithm, AlgorithmFamily, EncodingKey, Header, jwk::Jwk};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::{net::TcpListener, task::JoinHandle};

use crate::support::*;

pub const AUDIENCE: &str = "steadycert";
/// The issuer for provisioners with inline keys, which make no requests.
pub const OFFLINE_ISSUER: &str = "https://ci.invalid";

pub struct SigningKey {
    pub header: Header,
    private_key: EncodingKey,
}

impl SigningKey {
    pub fn new(algorithm: &str, id: &str) -> Self {
        let algorithm: Algorithm = algorithm.parse().unwrap();
        let generate_key = |options: &str, convert: &str| {
            let directory = ScratchDir::new();
            directory
                .run_shell(&format!("openssl genpkey -algorithm {options} | openssl {convert} -outform DER -out key"));
            directory.read_bytes("key")
        };
        let pkcs8 = "pkcs8 -topk8 -nocrypt";
        let private_key = match algorithm.family() {
            AlgorithmFamily::Rsa => EncodingKey::from_rsa_der(&generate_key("RSA", "rsa -traditional")),
            AlgorithmFamily::Ed => EncodingKey::from_ed_der(&generate_key("ED25519", pkcs8)),
            _ => {
                let curve = if algorithm == Algorithm::ES256 { "P-256" } else { "P-384" };
                EncodingKey::from_ec_der(&generate_key(&format!("EC -pkeyopt ec_paramgen_curve:{curve}"), pkcs8))
            }
        };
        Self { header: Header { kid: Some(id.into()), ..Header::new(algorithm) }, private_key }
    }

    /// Much faster than [`Self::new`], which runs OpenSSL.
    pub fn generate_p256(id: &str) -> Self {
        let private_key = EncodingKey::from_ec_der(
            &rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().serialize_der(),
        );
        Self { header: Header { kid: Some(id.into()), ..Header::new(Algorithm::ES256) }, private_key }
    }

    pub fn public_jwk(&self) -> Value {
        merge(
            &json!(Jwk::from_encoding_key(&self.private_key, self.header.alg).unwrap()),
            json!({"kid": self.header.kid}),
        )
    }

    pub fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.header, claims, &self.private_key).unwrap()
    }

    /// The spec of a provisioner that trusts this key, with no grant.
    pub fn inline_provisioner_spec(&self) -> Value {
        json!({
            "type": "jwt", "issuer": OFFLINE_ISSUER, "audience": AUDIENCE, "jwks": {"keys": [self.public_jwk()]},
            "allow_any_subject": true,
        })
    }
}

/// Returns the claims of a JWT that is valid for one day.
pub fn build_claims(issuer: &str, now: i64) -> Value {
    json!({"iss": issuer, "aud": AUDIENCE, "sub": "job", "iat": now, "exp": now + DAY})
}

pub struct Provider {
    pub issuer: String,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

#[derive(Clone, Default)]
pub enum ProviderMode {
    #[default]
    Healthy,
    Failing,
    /// Accepts the request and never responds.
    Unresponsive,
    Redirecting(String),
    /// Merges these members into the discovery document.
    OverridingDiscovery(Value),
}

#[derive(Default)]
struct State {
    keys: Vec<Value>,
    mode: ProviderMode,
    fetch_count: usize,
}

impl Provider {
    pub async fn start() -> Self {
        Self::serve(None).await
    }

    /// Serves HTTPS with `provider.pem` and `provider.key` from `directory`.
    pub async fn start_with_tls(directory: &ScratchDir) -> Self {
        let chain = vec![CertificateDer::from_pem_file(directory.path("provider.pem")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(directory.path("provider.key")).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap();
        Self::serve(Some(Arc::new(config).into())).await
    }

    pub fn publish_keys(&self, keys: &[&SigningKey]) {
        // Real key sets also contain keys that the server cannot use.
        let unusable =
            [json!({"kty": "AKP", "kid": "future"}), json!({"kty": "oct", "k": "c2VjcmV0", "kid": "shared"})];
        self.state.lock().unwrap().keys = keys.iter().map(|key| key.public_jwk()).chain(unusable).collect();
    }

    pub fn set_mode(&self, mode: ProviderMode) {
        self.state.lock().unwrap().mode = mode;
    }

    /// The number of discovery document requests.
    pub fn fetch_count(&self) -> usize {
        self.state.lock().unwrap().fetch_count
    }

    /// The spec of a provisioner that discovers its keys, with no grant.
    pub fn provisioner_spec(&self) -> Value {
        json!({"type": "jwt", "issuer": self.issuer, "audience": AUDIENCE, "allow_any_subject": true})
    }

    async fn serve(tls: Option<tokio_rustls::TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = (issuer.clone(), state.clone(), tls);
        let task = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (issuer, state, tls) = shared.clone();
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => handle_connection(tls.accept(socket).await?, &issuer, &state).await,
                        None => handle_connection(socket, &issuer, &state).await,
                    }
                });
            }
        });
        Self { issuer, state, task }
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn handle_connection(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    issuer: &str,
    state: &Mutex<State>,
) -> std::io::Result<()> {
    let (mut socket, mut request) = (BufReader::new(socket), String::new());
    while !request.ends_with("\r\n\r\n") && socket.read_line(&mut request).await? > 0 {}
    let is_discovery = request.starts_with("GET /.well-known/openid-configuration ");
    let (mode, keys) = {
        let mut state = state.lock().unwrap();
        state.fetch_count += usize::from(is_discovery);
        (state.mode.clone(), json!({"keys": state.keys}))
    };
    let document = json!({"issuer": issuer, "jwks_uri": format!("{issuer}/keys")});
    let (status_line, body) = match mode {
        ProviderMode::Unresponsive => std::future::pending().await,
        ProviderMode::Failing => ("500 Failed".into(), json!({})),
        ProviderMode::Redirecting(location) => {
            (format!("302 Found\r\nlocation: {location}/.well-known/openid-configuration"), json!({}))
        }
        _ if !is_discovery => ("200 OK".into(), keys),
        ProviderMode::OverridingDiscovery(overrides) => ("200 OK".into(), merge(&document, overrides)),
        ProviderMode::Healthy => ("200 OK".into(), document),
    };
    socket.write_all(format!("HTTP/1.1 {status_line}\r\nconnection: close\r\n\r\n{body}").as_bytes()).await?;
    socket.shutdown().await
}
