//! A minimal HTTP client: `client.put("/v1/…", json!({…})).header(…).await.assert_status(201)`.

use std::{borrow::Borrow, future::IntoFuture, pin::Pin};

use reqwest::{Certificate, Method, RequestBuilder};
use serde_json::{Value, json};

use super::{JsonExt, Response, WAIT_TIMEOUT};

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub token: Option<String>,
    http: reqwest::Client,
}

impl Client {
    /// Over HTTPS, the client trusts only the roots in `ca_pem`.
    pub fn new(url: &str, token: &str, ca_pem: &[u8]) -> Self {
        let roots = Certificate::from_pem_bundle(ca_pem).unwrap();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only(roots).timeout(WAIT_TIMEOUT).build().unwrap();
        Self { url: url.to_owned(), token: Some(token.to_owned()), http }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self.clone() }
    }

    pub fn anonymous(&self) -> Self {
        Self { token: None, ..self.clone() }
    }

    pub fn get(&self, path: impl AsRef<str>) -> Request {
        self.request("GET", path)
    }

    pub fn put(&self, path: impl AsRef<str>, body: impl Borrow<Value>) -> Request {
        self.request("PUT", path).json(body.borrow())
    }

    pub fn put_spec(&self, path: impl AsRef<str>, spec: impl Borrow<Value>) -> Request {
        self.put(path, json!({"spec": spec.borrow()}))
    }

    pub fn post(&self, path: impl AsRef<str>, body: impl Borrow<Value>) -> Request {
        self.request("POST", path).json(body.borrow())
    }

    pub fn delete(&self, path: impl AsRef<str>) -> Request {
        self.request("DELETE", path)
    }

    pub fn request(&self, method: &str, path: impl AsRef<str>) -> Request {
        let path = path.as_ref();
        let builder = self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url));
        let builder = match &self.token {
            Some(token) => builder.bearer_auth(token),
            None => builder,
        };
        Request { builder, description: format!("{method} {path:.300}") }
    }

    /// Returns the response body as text. Requires status 200.
    pub async fn download(&self, path: impl AsRef<str>) -> String {
        self.get(path).await.assert_status(200).text()
    }

    /// Returns the `status` member of a resource. Requires status 200.
    pub async fn get_status(&self, path: impl AsRef<str>) -> Value {
        self.get(path).await.assert_status(200)["status"].clone()
    }

    /// Returns the items from all pages of a list.
    pub async fn list_items(&self, path: impl AsRef<str>) -> Value {
        let path = path.as_ref();
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut page = self.get(path).await.assert_status(200);
        let mut items = page["items"].array().to_vec();
        while let Some(next) = page["next"].as_str() {
            let next: String = url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
            page = self.get(format!("{path}{separator}after={next}")).await.assert_status(200);
            items.extend_from_slice(page["items"].array());
        }
        Value::Array(items)
    }
}

/// A request that is sent when it is awaited.
#[must_use]
pub struct Request {
    builder: RequestBuilder,
    description: String,
}

impl Request {
    pub fn header(self, name: &str, value: &str) -> Self {
        Self {
            builder: self.builder.header(name, value),
            description: format!("{} [{name}: {value}]", self.description),
        }
    }

    /// Sets a raw body, without a content type.
    pub fn body(self, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let description = format!("{} {:.2000}", self.description, String::from_utf8_lossy(&bytes));
        Self { builder: self.builder.body(bytes), description }
    }

    pub async fn try_send(self) -> reqwest::Result<Response> {
        let response = self.builder.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let bytes = response.bytes().await?.to_vec();
        let json = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Response { status, headers, bytes, json, request: self.description })
    }

    fn json(self, body: &Value) -> Self {
        Self { builder: self.builder.header("content-type", "application/json"), ..self }.body(body.to_string())
    }
}

impl IntoFuture for Request {
    type Output = Response;
    type IntoFuture = Pin<Box<dyn Future<Output = Response> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        let description = self.description.clone();
        Box::pin(async move { self.try_send().await.unwrap_or_else(|error| panic!("{description}: {error:?}")) })
    }
}
