//! Parses a Postgres URL with libpq's semantics where sqlx's differ: unsupported parameters, TLS modes and roots.

use std::path::PathBuf;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

/// The parameters that take effect. The names with a hyphen are sqlx's own.
const SUPPORTED_PARAMETERS: &str = "host hostaddr port dbname user password application_name options sslmode \
    sslrootcert sslcert sslkey ssl-mode ssl-root-cert ssl-ca ssl-cert ssl-key statement-cache-capacity";

/// Security and routing parameters that sqlx ignores: each with its environment variable, and the values that every
/// connection satisfies anyway.
const IGNORED_PARAMETERS: &[(&str, &str, &[&str])] = &[
    ("target_session_attrs", "PGTARGETSESSIONATTRS", &["any", "primary", "read-write"]),
    ("channel_binding", "PGCHANNELBINDING", &["disable"]),
    ("gssencmode", "PGGSSENCMODE", &["disable"]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("service", "PGSERVICE", &[]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
];

/// No variant contains the value of an unsupported parameter, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum PostgresUrlError {
    #[error("{0}")]
    Syntax(#[from] url::ParseError),
    #[error("{0}")]
    InvalidValue(#[from] sqlx::Error),
    #[error("the parameter `{name}` is not supported and would have no effect: remove it")]
    UnsupportedParameter { name: String },
    #[error("the environment variable {name} is not supported and would have no effect: unset it")]
    UnsupportedVariable { name: &'static str },
    #[error("sslrootcert=system requires sslmode=verify-full, because a public CA certifies anyone's host")]
    WeakModeWithSystemRoots,
    #[error("sslmode=verify-ca requires a root certificate: set sslrootcert to a file, or use sslmode=verify-full")]
    MissingRoot,
    #[error("the system has no root certificates: install them, or set sslrootcert to a file")]
    NoSystemRoots,
    #[error("this build would also trust compiled-in public roots: build steadycert from its repository")]
    CompiledInRoots,
}

pub fn parse_postgres_url(text: &str) -> Result<PgConnectOptions, PostgresUrlError> {
    let mut url = Url::parse(text)?;
    let parameters = select_supported_parameters(&url)?;
    // sqlx logs every parameter that it does not know, with its value.
    url.query_pairs_mut().clear().extend_pairs(&parameters);
    // PgBouncer rejects the start-up parameter `extra_float_digits`, and no column has a floating-point type.
    let mut options = url.as_str().parse::<PgConnectOptions>()?.extra_float_digits(None);
    if options.get_application_name().is_none() {
        options = options.application_name("steadycert");
    }
    let options = configure_tls(options, &parameters)?;
    // sqlx adds these roots to the configured ones. Cargo.toml patches them out, but `cargo package` drops the patch.
    match options.get_ssl_mode() {
        PgSslMode::VerifyCa | PgSslMode::VerifyFull if !webpki_roots::TLS_SERVER_ROOTS.is_empty() => {
            Err(PostgresUrlError::CompiledInRoots)
        }
        _ => Ok(options),
    }
}

fn select_supported_parameters(url: &Url) -> Result<Vec<(String, String)>, PostgresUrlError> {
    for &(name, variable, satisfied_values) in IGNORED_PARAMETERS {
        let is_overridden = url.query_pairs().any(|(key, _)| key == name);
        if !is_overridden && read_variable(variable).is_some_and(|value| !satisfied_values.contains(&value.as_str())) {
            return Err(PostgresUrlError::UnsupportedVariable { name: variable });
        }
    }
    let mut parameters = Vec::new();
    for (name, value) in url.query_pairs().into_owned() {
        let is_session_setting = name.starts_with("options[") && name.ends_with(']');
        if is_session_setting || SUPPORTED_PARAMETERS.split(' ').any(|supported| supported == name) {
            parameters.push((name, value));
        } else if !IGNORED_PARAMETERS.iter().any(|(key, _, values)| *key == name && values.contains(&value.as_str())) {
            return Err(PostgresUrlError::UnsupportedParameter { name });
        }
    }
    Ok(parameters)
}

fn configure_tls(
    options: PgConnectOptions,
    parameters: &[(String, String)],
) -> Result<PgConnectOptions, PostgresUrlError> {
    let find_parameter = |names: &[&str]| {
        parameters.iter().rfind(|(name, _)| names.contains(&name.as_str())).map(|(_, value)| value.clone())
    };
    // sqlx would replace an invalid PGSSLMODE with `prefer`.
    let mode = find_parameter(&["sslmode", "ssl-mode"]).or_else(|| read_variable("PGSSLMODE"));
    let mode = mode.map(|mode| mode.parse::<PgSslMode>()).transpose()?;
    if options.get_socket().is_some() || options.get_host().starts_with('/') {
        return Ok(options.ssl_mode(PgSslMode::Disable));
    }
    let url_root = find_parameter(&["sslrootcert", "ssl-root-cert", "ssl-ca"]);
    let has_url_root = url_root.as_ref().is_some_and(|root| !root.is_empty());
    let root = url_root.or_else(|| read_variable("PGSSLROOTCERT")).filter(|root| !root.is_empty());
    let (options, has_root) = match (root.as_deref(), mode) {
        (Some("system"), None | Some(PgSslMode::VerifyFull)) => return trust_system_roots(options),
        (Some("system"), _) => return Err(PostgresUrlError::WeakModeWithSystemRoots),
        (Some(_), _) => (options, true),
        (None, _) => match find_default_root_file() {
            Some(path) => (options.ssl_root_cert(path), true),
            None => (options, false),
        },
    };
    Ok(match mode.unwrap_or_default() {
        PgSslMode::VerifyFull if !has_root => trust_system_roots(options)?,
        PgSslMode::VerifyCa if !has_root => return Err(PostgresUrlError::MissingRoot),
        PgSslMode::Require if has_root => options.ssl_mode(PgSslMode::VerifyCa),
        // libpq verifies the certificate and falls back to plaintext. sqlx can do only one of the two.
        PgSslMode::Allow | PgSslMode::Prefer if has_url_root => options.ssl_mode(PgSslMode::VerifyCa),
        // With `allow`, sqlx would never attempt TLS.
        PgSslMode::Allow => options.ssl_mode(PgSslMode::Prefer),
        _ => options,
    })
}

fn trust_system_roots(options: PgConnectOptions) -> Result<PgConnectOptions, PostgresUrlError> {
    // sqlx rejects the whole set if one certificate is malformed.
    let mut certificates = rustls_native_certs::load_native_certs().certs;
    certificates.retain(|certificate| rustls::RootCertStore::empty().add(certificate.clone()).is_ok());
    if certificates.is_empty() {
        return Err(PostgresUrlError::NoSystemRoots);
    }
    let blocks: Vec<_> = certificates.iter().map(|der| pem::Pem::new("CERTIFICATE", der.to_vec())).collect();
    Ok(options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert_from_pem(pem::encode_many(&blocks).into_bytes()))
}

fn find_default_root_file() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".postgresql/root.crt")).filter(|path| path.exists())
}

fn read_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
