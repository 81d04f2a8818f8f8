//! The connection settings, and the HTTP client that uses them.

use std::{env, fs, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Method, RequestBuilder, Response, StatusCode, redirect};
use serde::de::DeserializeOwned;
use url::Url;

use super::{problem::Problem, retry::RetryBudget};
use crate::auth::is_loopback;

pub const TOKEN_VARIABLE: &str = "STEADYCERT_TOKEN";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for a request that generates hundreds of RSA keys.
const READ_TIMEOUT: Duration = Duration::from_secs(600);

// There is no flag for the token itself, because other users can read a process's command line.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct ConnectionArgs {
    /// The server's URL
    #[arg(long, env = "STEADYCERT_URL", default_value = "http://127.0.0.1:8740")]
    url: String,
    /// A file that contains the token; overrides the STEADYCERT_TOKEN variable
    #[arg(long, env = "STEADYCERT_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A PEM file with the root certificates to trust for HTTPS, instead of the system's
    #[arg(long, env = "STEADYCERT_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub struct QueryParameter<'a> {
    pub name: &'a str,
    pub value: &'a str,
}

pub struct Client {
    http: reqwest::Client,
    base_url: Url,
    authorization: HeaderValue,
}

impl ConnectionArgs {
    pub fn build_client(&self) -> Result<Client, Problem> {
        self.try_build_client().map_err(|error| Problem::new(Problem::INVALID_SETTINGS, format!("{error:#}")))
    }

    fn try_build_client(&self) -> anyhow::Result<Client> {
        let base_url = Url::parse(self.url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base_url = base_url.context("STEADYCERT_URL must be an address such as https://ca.internal:8740")?;
        ensure!(
            base_url.username().is_empty() && base_url.password().is_none(),
            "STEADYCERT_URL must not contain a username or password"
        );
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("steadycert/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .redirect(redirect::Policy::none());
        if is_loopback(&base_url) {
            builder = builder.no_proxy();
        }
        if base_url.scheme() == "http" {
            // Avoids loading the system's root certificates, which a minimal container image may lack.
            builder = builder.tls_certs_only([]);
        } else if let Some(path) = &self.ca_file {
            let pem = fs::read(path).with_context(|| format!("cannot read the CA file {}", path.display()))?;
            let roots = Certificate::from_pem_bundle(&pem).unwrap_or_default();
            ensure!(!roots.is_empty(), "the CA file {} contains no PEM certificate", path.display());
            builder = builder.tls_certs_only(roots);
        }
        Ok(Client { authorization: self.read_authorization_header()?, http: builder.build()?, base_url })
    }

    fn read_authorization_header(&self) -> anyhow::Result<HeaderValue> {
        let token = match &self.token_file {
            Some(path) => fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?,
            None => env::var(TOKEN_VARIABLE).unwrap_or_default(),
        };
        let token = token.trim_start_matches('\u{feff}').trim();
        ensure!(!token.is_empty(), "there is no token: set {TOKEN_VARIABLE}, or pass a --token-file that contains one");
        let mut header = HeaderValue::try_from(format!("Bearer {token}")).context("the token must be one line")?;
        header.set_sensitive(true);
        Ok(header)
    }
}

impl Client {
    /// Builds a request to `/v1/{collection}/{segments…}`. Each of `segments` is percent-encoded as one path segment.
    pub fn build_request(
        &self,
        method: Method,
        collection: &str,
        segments: &[&str],
        query: &[QueryParameter<'_>],
    ) -> RequestBuilder {
        let mut url = self.base_url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("v1").extend(collection.split('/')).extend(segments);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query.iter().map(|parameter| (parameter.name, parameter.value)));
        }
        self.http
            .request(method, url)
            .header(AUTHORIZATION, &self.authorization)
            .header(CONTENT_TYPE, "application/json")
    }

    pub async fn fetch_json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Problem> {
        self.read_json(self.send_request(request).await?).await
    }

    pub async fn fetch_bytes(&self, request: RequestBuilder) -> Result<Bytes, Problem> {
        self.send_request(request).await?.bytes().await.map_err(|error| self.build_unreachable_error(error))
    }

    /// Returns the body of a `POST /v1/apply`. With status 409, it reports failed entries and is not a problem document.
    pub async fn fetch_apply_response(&self, request: RequestBuilder) -> Result<Bytes, Problem> {
        let response = self.send_with_retries(request).await?;
        let has_failed_entries = response.status() == StatusCode::CONFLICT
            && response
                .headers()
                .get(CONTENT_TYPE)
                .is_some_and(|media_type| media_type.as_bytes().starts_with(b"application/json"));
        let response = if has_failed_entries { response } else { self.check_status(response).await? };
        response.bytes().await.map_err(|error| self.build_unreachable_error(error))
    }

    /// Returns an error unless the response has a 2xx status.
    pub async fn send_request(&self, request: RequestBuilder) -> Result<Response, Problem> {
        self.check_status(self.send_with_retries(request).await?).await
    }

    /// Retries after status 503. The failed attempt may have committed, so a request with `reissue=always`, which would
    /// sign twice, is sent only once. All other requests are idempotent.
    async fn send_with_retries(&self, request: RequestBuilder) -> Result<Response, Problem> {
        let mut request = request.build().map_err(|error| self.build_unreachable_error(error))?;
        let is_idempotent = !request.url().query_pairs().any(|(name, value)| name == "reissue" && value == "always");
        let mut retries = RetryBudget::default();
        loop {
            let next_request = request.try_clone().filter(|_| is_idempotent);
            let response = self.http.execute(request).await.map_err(|error| self.build_unreachable_error(error))?;
            if response.status() == StatusCode::SERVICE_UNAVAILABLE
                && let Some(next_request) = next_request
                && retries.wait_for_retry(response.headers().get(RETRY_AFTER)).await
            {
                request = next_request;
            } else {
                return Ok(response);
            }
        }
    }

    async fn check_status(&self, response: Response) -> Result<Response, Problem> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(self.read_json(response).await.unwrap_or_else(|_| match status {
            StatusCode::SERVICE_UNAVAILABLE => {
                Problem::new(Problem::UNAVAILABLE, format!("{} returned {status}: retry later", self.base_url))
            }
            _ => self.build_unexpected_response_error(status),
        }))
    }

    async fn read_json<T: DeserializeOwned>(&self, response: Response) -> Result<T, Problem> {
        let body = response.bytes().await.map_err(|error| self.build_unreachable_error(error))?;
        serde_json::from_slice(&body).map_err(|error| self.build_unexpected_response_error(error))
    }

    pub fn build_unexpected_response_error(&self, cause: impl std::fmt::Display) -> Problem {
        let detail = format!("{} returned an unexpected response ({cause}); check STEADYCERT_URL", self.base_url);
        Problem::new(Problem::UNEXPECTED_RESPONSE, detail)
    }

    fn build_unreachable_error(&self, error: reqwest::Error) -> Problem {
        let cause = anyhow::Error::new(error).root_cause().to_string();
        let hint = if cause.contains("certificate") {
            "set STEADYCERT_CA_FILE to the server's ca.pem, and use a hostname that its certificate covers"
        } else {
            "check STEADYCERT_URL and that the server is running"
        };
        Problem::new(Problem::UNREACHABLE, format!("no response from the server at {}: {cause}; {hint}", self.base_url))
    }
}
