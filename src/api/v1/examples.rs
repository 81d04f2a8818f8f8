//! The examples in the OpenAPI document. Encoded values are truncated.

use serde_json::{Value, json};

pub const PEM: &str = "-----BEGIN CERTIFICATE-----\nMIIBvzCCAWWgAwIBAgIQ…\n-----END CERTIFICATE-----\n";
pub const CRL_PEM: &str = "-----BEGIN X509 CRL-----\nMIHgMIGHAgEB…\n-----END X509 CRL-----\n";
pub const SSH_CERTIFICATE: &str = "ssh-ed25519-cert-v01@openssh.com AAAAIHNzaC1lZDI1NTE5LWNlcnQt…";
pub const SSH_PUBLIC_KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI…\n";
pub const SERIAL: &str = "4c1d7e0a93b25f68d0e4a7c3b19f5a22";
pub const DER: &str = "(DER)";
const KEY_ID: &str = "3f9c1b0a7e52d648";
const FINGERPRINT: &str = "9b74c9897bac770ffc029102a200c5de1f0e6a3c8d2b4f5a6e7d8c9b0a1f2e3d";
pub const NOW: &str = "2030-01-01T00:00:00Z";

pub struct Example {
    name: &'static str,
    pub spec: Value,
    status: Value,
}

impl Example {
    pub fn to_resource(&self) -> Value {
        json!({"name": self.name, "spec": self.spec, "status": self.status})
    }

    pub fn to_list_item(&self) -> Value {
        let mut status = self.status.as_object().cloned().unwrap_or_default();
        status.retain(|key, _| !["certificate", "chain", "ca"].contains(&key.as_str()));
        json!({"name": self.name, "spec": self.spec, "status": status})
    }

    pub fn to_put_response(&self) -> Value {
        json!({
            "name": self.name, "spec": self.spec, "status": self.status,
            "changed": true, "action": "created", "reasons": [], "diff": [],
        })
    }
}

pub fn create_x509_certificate() -> Example {
    let status = json!({
        "generation": 1, "state": "valid", "serial": SERIAL, "fingerprint": FINGERPRINT, "issuer_key": KEY_ID,
        "not_before": "2029-12-31T23:59:00Z", "not_after": "2030-04-01T00:00:00Z", "renew_at": "2030-03-02T00:00:00Z",
        "certificate": PEM, "chain": PEM, "ca": PEM, "warnings": [],
        "normalized": {
            "issuer": "default", "subject": "", "sans": ["DNS:web.internal", "IP:10.0.0.5"],
            "usages": ["server_auth", "client_auth"], "key_usages": ["digital_signature"], "extensions": [],
            "key": {"algorithm": "ecdsa-p256", "reuse": false}, "lifetime": "90d", "renew_before": "30d",
            "auto_renew": false, "policy": null,
        },
    });
    Example { name: "web", spec: json!({"sans": ["Web.Internal", "10.0.0.5"], "lifetime": "90d"}), status }
}

pub fn create_ssh_certificate() -> Example {
    let status = json!({
        "generation": 1, "state": "valid", "serial": "4721093385162750117", "fingerprint": FINGERPRINT,
        "not_before": "2029-12-31T23:59:00Z", "not_after": "2030-01-31T00:00:00Z", "renew_at": "2030-01-21T00:00:00Z",
        "issuer_key": KEY_ID, "certificate": SSH_CERTIFICATE, "ca": SSH_PUBLIC_KEY, "warnings": [],
        "normalized": {
            "issuer": "host", "type": "host", "principals": ["web.internal"], "key_id": "web", "critical_options": {},
            "extensions": {}, "key": {"algorithm": "ed25519", "reuse": false}, "lifetime": "30d", "renew_before": "10d",
            "auto_renew": false, "policy": null,
        },
    });
    Example { name: "web", spec: json!({"type": "host", "principals": ["web.internal"]}), status }
}

pub fn create_generation() -> Value {
    json!({
        "name": "web", "generation": 2, "serial": SERIAL, "fingerprint": FINGERPRINT, "issuer": "default",
        "issuer_key": KEY_ID, "not_before": "2029-12-31T23:59:00Z", "not_after": "2030-04-01T00:00:00Z",
        "issued_at": NOW, "actor": "admin", "reasons": ["spec_changed"],
        "diff": [{"field": "lifetime", "before": "30d", "after": "90d"}],
        "normalized": {"issuer": "default", "lifetime": "90d"},
    })
}

pub fn create_x509_issuer() -> Example {
    let status = json!({
        "state": "valid", "serial": SERIAL, "not_before": "2029-12-31T23:59:00Z", "not_after": "2034-12-31T00:00:00Z",
        "renew_at": "2033-05-01T16:00:00Z", "certificate": PEM, "chain": PEM, "ca": PEM, "warnings": [],
        "keys": [create_issuer_key(json!("2034-12-31T00:00:00Z"))],
        "normalized": {"origin": "made", "parent": "root", "key_version": 1},
    });
    // A reader may send the example to an existing issuer, so it sets no subject, key or constraint.
    Example { name: "shop", spec: json!({"parent": "root"}), status }
}

pub fn create_ssh_issuer() -> Example {
    let status = json!({
        "state": "valid", "serial": null, "not_before": null, "not_after": null, "renew_at": null, "ca": SSH_PUBLIC_KEY,
        "keys": [create_issuer_key(Value::Null)],
        "normalized": {"origin": "generated", "key_version": 1}, "warnings": [],
    });
    Example { name: "shop", spec: json!({}), status }
}

fn create_issuer_key(not_after: Value) -> Value {
    json!({
        "id": KEY_ID, "version": 1, "state": "active", "activate_at": null, "not_after": not_after,
        "live_certificates": 0,
    })
}

pub fn create_policy() -> Example {
    create_resource(json!({"x509": {"issuers": ["default"], "sans": ["*.shop.internal"], "max_lifetime": "90d"}}))
}

pub fn create_token() -> Example {
    create_resource(json!({"policies": ["shop"], "names": ["shop-*"], "actions": ["read", "write"]}))
}

pub fn create_provisioner() -> Example {
    create_resource(json!({
        "type": "jwt", "issuer": "https://ci.internal", "audience": "steadycert", "claims": {"project": "shop"},
        "policies": ["shop"], "names": ["shop-*"], "actions": ["read", "write"],
    }))
}

fn create_resource(spec: Value) -> Example {
    let status = json!({"state": "valid", "created_at": NOW, "expires_at": null, "normalized": spec});
    Example { name: "shop", spec, status }
}
