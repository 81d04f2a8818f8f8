//! The fields of certificate and issuer specs, each declared once. See `spec_schema!` for what a declaration yields.
//! The doc comments are the descriptions in the OpenAPI document.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::key::KeyAlgorithm;
use super::macros::spec_schema;
use super::ssh::CertType;

/// At most 64 key-value pairs. Changing them does not cause a reissue.
#[derive(ToSchema)]
pub struct Labels(pub BTreeMap<String, String>);

/// Subject attributes, keyed by name or OID, as in `{"CN": "web", "O": "Shop"}`.
#[derive(Clone, Serialize, ToSchema)]
pub struct Subject(pub BTreeMap<String, String>);

spec_schema! {
    /// The certificate needs at least one name: a SAN or a subject. A field that is omitted, null or empty has its
    /// default value.
    X509CertificateSpec {
        /// The issuer that signs the certificate. Defaults to `default`.
        issuer: String [defaultable],
        /// A set of at most 1,000 subject alternative names. The type of each is inferred from its value, or set with
        /// the prefix `DNS:`, `IP:`, `URI:`, `email:` or `UPN:`.
        sans: Vec<String> [defaultable],
        subject: Subject [defaultable],
        /// An alternative to `subject` that can order and repeat attributes: `CN=a,OU=y,OU=x` or `/OU=x/OU=y/CN=a`.
        subject_dn: String [defaultable],
        /// The public key to certify, in PEM.
        public_key: String,
        /// The public key to certify, as a CSR in PEM. The CSR's names are used only if the spec has none.
        csr: String,
        key: KeySpec [defaultable],
        /// Extended key usages, as names or OIDs. Defaults to `server_auth` and `client_auth`.
        usages: Vec<String> [defaultable],
        /// Defaults to `digital_signature`, plus `key_encipherment` for an RSA key.
        key_usages: Vec<String> [defaultable],
        extensions: Vec<Extension> [defaultable],
        /// Defaults to `90d`.
        lifetime: String [defaultable],
        /// A fixed start time. Requires `not_after`.
        not_before: String,
        /// A fixed expiry time, as an alternative to `lifetime`.
        not_after: String,
        /// If true, the server renews the certificate when renewal is due or its issuer changes.
        auto_renew: bool [defaultable],
        /// How long before expiry renewal is due: a duration or a percentage. Defaults to one third of the lifetime.
        renew_before: String [defaultable],
        /// The policy that supplies defaults and sets limits. Required unless the caller is an admin.
        policy: String,
        /// If true, stores a certificate that was issued elsewhere, from `certificate` and `secrets`.
        import: bool,
        /// With `import`: the certificate and its chain, in PEM, in any order.
        certificate: String,
    }

    /// `type` is required. `principals` is required unless `any_principal` is true.
    SshCertificateSpec {
        r#type: CertType [defaultable],
        /// The issuer that signs the certificate. Defaults to the value of `type`.
        issuer: String [defaultable],
        /// The public key to certify, as one line in OpenSSH format.
        public_key: String,
        key: KeySpec [defaultable],
        /// A set of at most 256 user or host names.
        principals: Vec<String> [defaultable],
        /// If true, the certificate has an empty list of principals.
        any_principal: bool,
        /// Defaults to the resource's name.
        key_id: String [defaultable],
        /// Options in the format of `ssh-keygen -O`, such as `no-pty` or `force-command=…`.
        options: Vec<String> [defaultable],
        /// Defaults to `16h` for a user certificate and `30d` for a host certificate.
        lifetime: String [defaultable],
        /// A fixed start time, or `always`.
        not_before: String,
        /// A fixed expiry time or `forever`, as an alternative to `lifetime`.
        not_after: String,
        /// How long before expiry renewal is due: a duration or a percentage. Defaults to one third of the lifetime.
        renew_before: String [defaultable],
        /// If true, the server renews the certificate when renewal is due or its issuer changes.
        auto_renew: bool [defaultable],
        /// The policy that supplies defaults and sets limits. Required unless the caller is an admin.
        policy: String,
    }

    /// A key that the server generates and stores.
    KeySpec {
        algorithm: KeyAlgorithm,
        /// If true, a reissue keeps the current key.
        reuse: bool,
    }

    Extension {
        oid: String,
        critical: bool,
        /// The DER encoding, in base64.
        value: String,
    }

    /// Key material for an import. Responses never repeat it. If it is omitted, the stored key is kept.
    Secrets {
        /// In PKCS#8, PKCS#1, SEC1 or OpenSSH format.
        private_key: String,
        /// Decrypts `private_key` or `pkcs12`.
        passphrase: String,
        /// A PKCS#12 file, in base64.
        pkcs12: String,
    }

    X509IssuerSpec {
        /// If it is omitted, an existing key keeps its subject, and a new key gets a unique one.
        subject: Subject,
        subject_dn: String,
        key: IssuerKeySpec,
        /// Defaults to `20y` for a root and `5y` for an intermediate.
        lifetime: String,
        /// The issuer that signs this issuer's certificate. If it is omitted, this issuer is a root.
        parent: String,
        /// The maximum number of CAs below this one in a chain.
        path_length: u8,
        name_constraints: NameConstraints,
        /// If true, imports an existing CA from `certificate` and `secrets`.
        import: bool,
        /// If true, the server generates a key and returns a CSR in `status.csr` for an offline root to sign.
        external: bool,
        /// With `import` or `external`: the CA's certificate and its chain, in PEM.
        certificate: String,
        /// Defaults to 1. Increasing it rotates the key.
        key_version: u32,
        /// How long a new key is published before it starts signing. Required to rotate a root.
        activate_after: String,
    }

    SshIssuerSpec {
        key: IssuerKeySpec,
        /// If true, imports an existing CA from `secrets`.
        import: bool,
        /// Defaults to 1. Increasing it rotates the key.
        key_version: u32,
        /// How long a new key is published before it starts signing. Required to rotate the key.
        activate_after: String,
    }

    IssuerKeySpec {
        algorithm: KeyAlgorithm,
    }

    /// Lists of entries such as `shop.internal`, `10.0.0.0/8`, `email:shop.internal` or `URI:.shop.internal`.
    NameConstraints {
        permitted: Vec<String>,
        excluded: Vec<String>,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;
    use utoipa::PartialSchema;

    use super::*;
    use crate::spec::RawSpec;

    #[test]
    fn schema_properties_match_the_accepted_fields() {
        let schema = serde_json::to_value(SshCertificateSpec::schema()).unwrap();
        let properties: BTreeSet<_> = schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(properties, SshCertificateSpec::FIELDS.iter().copied().collect());
        assert_eq!(schema["properties"]["type"], json!({"$ref": "#/components/schemas/SshCertificateType"}));
    }

    #[test]
    fn only_marked_fields_are_defaultable() {
        let expected =
            ["type", "issuer", "key", "principals", "key_id", "options", "lifetime", "renew_before", "auto_renew"];
        assert_eq!(SshCertificateSpec::DEFAULTABLE_FIELDS, expected);
    }

    #[test]
    fn typed_spec_serializes_only_the_fields_that_are_set() {
        let subject = Subject([("CN".into(), "ca".into())].into());
        let spec = X509IssuerSpec { subject: Some(subject), parent: Some("root".into()), ..Default::default() };
        let actual = serde_json::to_string(&RawSpec::from_typed(&spec)).unwrap();
        assert_eq!(actual, r#"{"spec":{"parent":"root","subject":{"CN":"ca"}}}"#);
    }
}
