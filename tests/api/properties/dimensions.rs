//! The dimensions along which the property tests vary a spec.

use super::generator::{Dimension, Domain};
use crate::support::*;

pub fn x509_dimensions() -> Vec<Dimension> {
    let keys = ScratchDir::new();
    let caller_key = |name: &str| {
        let pem = keys.generate_openssl_key(name);
        let csr = |cn: &str| keys.run_shell(&format!("openssl req -new -key {name} -subj /CN={cn}"));
        let windows_pem = format!("\u{feff}The key of {name}:\r\n{}\r\n", pem.replace('\n', "\r\n"));
        json!([
            {"public_key": pem}, {"public_key": windows_pem},
            {"csr": csr("one.internal")}, {"csr": csr("two.internal")},
        ])
    };
    let sans = json!([
        ["web.internal", "Web.Internal", "DNS:web.internal.", "dns:WEB.INTERNAL"],
        ["bücher.internal", "xn--bcher-kva.internal", "DNS:BÜCHER.internal"],
        ["*.shop.internal", "DNS:*.Shop.Internal."],
        ["10.0.0.5", "IP:10.0.0.5", "IP Address:10.0.0.5", "ip:10.0.0.5"],
        ["2001:db8::1", "IP:2001:0DB8:0:0:0:0:0:1"],
        ["spiffe://shop/Web", "URI:spiffe://shop/Web", "uri:spiffe://shop/Web"],
        ["Ops@shop.internal", "email:Ops@Shop.Internal", "EMAIL:Ops@shop.internal"],
        ["UPN:ops@shop.internal", "upn:ops@shop.internal"],
    ]);
    let subject = json!([
        [["C", "c", "countryName", "2.5.4.6"], ["DE", "de", " De "]],
        [["L", "localityName", "locality_name"], ["Köln", "Ko\u{308}ln"]],
        [["O", "organizationName", "2.5.4.10"], ["Shop", " Shop\t"]],
        [["CN", "cn", "commonName", "common_name", "2.5.4.3"], ["The Shop", "The Shop "]],
    ]);
    let usages = json!([
        ["server_auth", "serverAuth", "1.3.6.1.5.5.7.3.1"],
        ["client_auth", "clientAuth", "1.3.6.1.5.5.7.3.2"],
        ["code_signing", "codeSigning"],
        ["1.3.6.1.4.1.32473.9"],
    ]);
    let extensions = json!([
        [{}, {"extensions": []}, {"extensions": null}],
        [
            {"extensions": [{"oid": "1.3.6.1.4.1.32473.1", "value": "AgEB"}]},
            {"extensions": [{"oid": "1.3.6.1.4.1.32473.1", "critical": false, "value": "AgEB"}]},
        ],
        [{"extensions": [{"oid": "1.3.6.1.4.1.32473.1", "critical": true, "value": "AgEB"}]}],
        [
            {"extensions": [{"oid": "2.999.1", "value": "BQA="}, {"oid": "2.999.2", "value": "AgEB"}]},
            {"extensions": [{"oid": "2.999.2", "value": "AgEB"}, {"oid": "2.999.1", "value": "BQA="}]},
        ],
    ]);
    let mut dimensions =
        common_dimensions(["ecdsa-p256", "ed25519"], [caller_key("a"), caller_key("b")], ["90d", "P90D", "+12w6d"]);
    dimensions.extend([
        signed_dimension(&["issuer"], Domain::OneOf(json!([[{}, {"issuer": "default"}], [{"issuer": "root"}]]))),
        signed_dimension(&["sans"], Domain::SetOf("sans", sans)),
        signed_dimension(&["subject"], Domain::Subject(subject)),
        signed_dimension(&["usages"], Domain::SetOf("usages", usages)),
        signed_dimension(&["extensions"], Domain::OneOf(extensions)),
    ]);
    dimensions
}

pub fn ssh_user_dimensions() -> Vec<Dimension> {
    let principals = json!([["alice"], ["Alice"], ["root"], ["ops@shop.internal"]]);
    let options = json!([
        [{}, {"options": ["permit-pty"]}, {"options": [
            "permit-pty", "permit-user-rc", "permit-X11-forwarding", "clear", "permit-agent-forwarding",
            "permit-port-forwarding",
        ]}],
        [{"options": ["clear"]}, {"options": [
            "no-pty", "no-user-rc", "no-x11-forwarding", "no-agent-forwarding", "no-port-forwarding",
        ]}],
        [
            {"options": ["clear", "permit-pty"]},
            {"options": ["permit-pty", "clear"]},
            {"options": ["clear", "extension:permit-pty"]},
        ],
        [
            {"options": ["force-command=/bin/ls -l", "verify-required"]},
            {"options": ["critical:verify-required", "critical:force-command=/bin/ls -l"]},
        ],
        [{"options": ["source-address=10.0.0.0/8,192.0.2.1"]}, {"options": ["source-address=192.0.2.1/32,10.0.0.0/8"]}],
    ]);
    ssh_dimensions("user", principals, options, ["16h", "PT16H", "960m"])
}

pub fn ssh_host_dimensions() -> Vec<Dimension> {
    let principals = json!([["web.internal", "Web.Internal"], ["db", "DB"], ["10.0.0.5"]]);
    let options = json!([[{}, {"options": []}], [{"options": ["extension:rack@example.com=7"]}]]);
    ssh_dimensions("host", principals, options, ["30d", "720h", "30 days"])
}

fn ssh_dimensions(cert_type: &str, principals: Value, options: Value, default_lifetime: [&str; 3]) -> Vec<Dimension> {
    let keys = ScratchDir::new();
    let caller_key = |name| {
        let line = keys.generate_ssh_key(name);
        let bare = line.trim_end().trim_end_matches(" test");
        json!([{"public_key": line}, {"public_key": bare}, {"public_key": format!("{bare} another comment\r\n")}])
    };
    let key_ids = json!([[{}, {"key_id": ""}, {"key_id": null}], [{"key_id": "Key 1"}], [{"key_id": "key 1"}]]);
    let issuers = json!([
        [{"type": cert_type}, {"type": cert_type, "issuer": cert_type}],
        [{"type": cert_type, "issuer": if cert_type == "user" { "host" } else { "user" }}],
    ]);
    let mut dimensions =
        common_dimensions(["ed25519", "ecdsa-p256"], [caller_key("a"), caller_key("b")], default_lifetime);
    dimensions.extend([
        signed_dimension(&["issuer"], Domain::OneOf(issuers)),
        signed_dimension(&["principals"], Domain::SetOf("principals", principals)),
        signed_dimension(&["key_id"], Domain::OneOf(key_ids)),
        signed_dimension(&["extensions", "critical_options"], Domain::OneOf(options)),
    ]);
    dimensions
}

/// `algorithms[0]` is the default for the certificate kind.
fn common_dimensions(algorithms: [&str; 2], caller_keys: [Value; 2], default_lifetime: [&str; 3]) -> Vec<Dimension> {
    let keys = json!([
        [{}, {"key": {}}, {"key": {"algorithm": algorithms[0]}}, {"key": {"reuse": false}, "public_key": null}],
        [{"key": {"algorithm": algorithms[1]}}],
        caller_keys[0],
        caller_keys[1],
    ]);
    let day = format_rfc3339(wall_clock_now() + 200 * DAY)[..10].to_owned();
    let validities = json!([
        [{}, {"lifetime": default_lifetime[0]}, {"lifetime": default_lifetime[1]}, {"lifetime": default_lifetime[2]}],
        [{"lifetime": "1y"}, {"lifetime": "365d"}, {"lifetime": "8760h"}, {"lifetime": "52w1d"}, {"lifetime": "365 days"}],
        [{"lifetime": "36h"}, {"lifetime": "1d12h"}, {"lifetime": "P1DT12H"}, {"lifetime": "129600s"}],
        [
            {"not_after": day},
            {"not_after": format!("{day} 00:00:00")},
            {"not_after": format!("{day}T00:00:00Z")},
            {"not_after": format!("{day}T02:00:00+02:00")},
        ],
    ]);
    let renew_before = json!([[{}, {"renew_before": ""}], [{"renew_before": "1h"}, {"renew_before": "60m"}], [{"renew_before": "25%"}]]);
    let auto_renew = json!([[{}, {"auto_renew": false}], [{"auto_renew": true}]]);
    vec![
        signed_dimension(&["key", "public_key"], Domain::OneOf(keys)),
        signed_dimension(&["lifetime", "not_after"], Domain::OneOf(validities)),
        Dimension { fields: &["renew_before"], requires_reissue: false, domain: Domain::OneOf(renew_before) },
        Dimension { fields: &["auto_renew"], requires_reissue: false, domain: Domain::OneOf(auto_renew) },
    ]
}

fn signed_dimension(fields: &'static [&'static str], domain: Domain) -> Dimension {
    Dimension { fields, requires_reissue: true, domain }
}
