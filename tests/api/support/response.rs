//! An HTTP response, with chainable assertions.

use std::{fmt, ops::Deref};

use reqwest::header::HeaderMap;
use serde_json::Value;

/// Dereferences to its JSON body: `response["status"]["serial"]`.
#[derive(Clone)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
    /// `Null` if the body is not JSON.
    pub json: Value,
    pub(super) request: String,
}

impl Response {
    #[track_caller]
    pub fn assert_status(self, status: u16) -> Self {
        assert!(self.status == status, "expected {status}, got {self:?}");
        self
    }

    /// Asserts the `action` of a PUT response, and that the HTTP status and `changed` are consistent with it.
    #[track_caller]
    pub fn assert_action(self, action: &str) -> Self {
        assert!(self["action"] == action, "expected {action}, got {self:?}");
        assert!(self["changed"] == (action != "unchanged"), "`changed` contradicts `action`: {self:?}");
        self.assert_status(if action == "created" { 201 } else { 200 })
    }

    /// Asserts a reissue for exactly `reasons`, in any order.
    #[track_caller]
    pub fn assert_reissued(self, reasons: &[&str]) -> Self {
        let response = self.assert_action("reissued");
        let (mut actual, mut expected) = (response["reasons"].strings(), reasons.to_vec());
        actual.sort_unstable();
        expected.sort_unstable();
        assert!(actual == expected, "expected the reasons {expected:?}, got {response:?}");
        response
    }

    /// Asserts that the certificate, serial and generation equal those in `earlier`.
    #[track_caller]
    pub fn assert_same_certificate(self, earlier: &Response) -> Self {
        assert!(earlier["status"]["certificate"].is_string(), "no certificate: {earlier:?}");
        let is_same = |key: &&str| self["status"][key] == earlier["status"][key];
        let is_unchanged = ["certificate", "serial", "generation"].iter().all(is_same);
        assert!(is_unchanged, "expected the certificate {}, got {self:?}", earlier["status"]["serial"]);
        self
    }

    /// The field names in `diff`, sorted.
    #[track_caller]
    pub fn diff_fields(&self) -> Vec<&str> {
        let mut fields = self["diff"].pluck("field");
        fields.sort_unstable();
        fields
    }

    /// Asserts a problem document with `status` and the error `code`.
    #[track_caller]
    pub fn assert_error(self, status: u16, code: &str) -> Self {
        let response = self.assert_problem(status);
        assert!(response["code"] == code, "expected the code {code}, got {response:?}");
        response
    }

    /// Asserts a problem document with `status` that lists `field` in `errors`.
    #[track_caller]
    pub fn assert_field_error(self, status: u16, field: &str) -> Self {
        let response = self.assert_problem(status);
        assert!(response["errors"].pluck("field").contains(&field), "expected an error for {field}, got {response:?}");
        response
    }

    /// Asserts a complete problem document with `status` and any error code.
    #[track_caller]
    pub fn assert_problem(self, status: u16) -> Self {
        let response = self.assert_status(status);
        assert!(response.header("content-type") == "application/problem+json", "not a problem document: {response:?}");
        let is_complete =
            ["code", "title", "detail"].iter().all(|key| response[key].as_str().is_some_and(|v| !v.is_empty()));
        assert!(is_complete && response["status"] == status, "an incomplete problem document: {response:?}");
        response
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let Some(value) = self.headers.get(name) else { panic!("no {name} header: {self:?}") };
        value.to_str().unwrap()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

impl Deref for Response {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.json
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nreturned {} {:.6000}", self.request, self.status, self.text())
    }
}

/// Accessors for JSON of a known shape. They panic on any other shape.
pub trait JsonExt {
    fn str(&self) -> &str;
    fn array(&self) -> &[Value];
    fn strings(&self) -> Vec<&str>;
    /// The string member `key` of each object in an array.
    fn pluck(&self, key: &str) -> Vec<&str>;
    /// An RFC 3339 timestamp as Unix seconds.
    fn unix_time(&self) -> i64;
}

impl JsonExt for Value {
    #[track_caller]
    fn str(&self) -> &str {
        let Some(text) = self.as_str() else { panic!("not a string: {self}") };
        text
    }

    #[track_caller]
    fn array(&self) -> &[Value] {
        let Some(items) = self.as_array() else { panic!("not an array: {self}") };
        items
    }

    #[track_caller]
    fn strings(&self) -> Vec<&str> {
        self.array().iter().map(JsonExt::str).collect()
    }

    #[track_caller]
    fn pluck(&self, key: &str) -> Vec<&str> {
        self.array().iter().map(|item| item[key].str()).collect()
    }

    #[track_caller]
    fn unix_time(&self) -> i64 {
        self.str().parse::<jiff::Timestamp>().unwrap().as_second()
    }
}
