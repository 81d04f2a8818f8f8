//! Tests of the stored forms of principals, and of the checks that `approve` combines.

use serde_json::{Value, json};

use super::{AuthorizationError, Caller, PrincipalId, TokenSpec, approve};
use crate::policy::{Policy, PolicySpec};
use crate::spec::{DesiredCertificate, FieldErrors, Name, NormalizeInput, normalize_ssh};

fn parse_name(text: &str) -> Name {
    text.parse().unwrap()
}

fn parse_token(action: &str) -> TokenSpec {
    let spec = json!({"policies": ["p"], "names": ["${team}-*"], "actions": [action], "claims": {"team": "shop"}});
    FieldErrors::collect(|errors| TokenSpec::parse(&spec, errors)).unwrap()
}

#[test]
fn principal_id_displays_as_the_stored_actor() {
    let provisioner_id = |subject| PrincipalId::Provisioner { name: parse_name("ci"), subject };
    assert_eq!(PrincipalId::Admin.to_string(), "admin");
    assert_eq!(PrincipalId::Server.to_string(), "server");
    assert_eq!(PrincipalId::Token(parse_name("t")).to_string(), "token:t");
    assert_eq!(provisioner_id(None).to_string(), "provisioner:ci:");
    assert_eq!(provisioner_id(Some("é".repeat(300))).to_string(), format!("provisioner:ci:{}", "é".repeat(256)));
}

#[test]
fn renewal_runs_as_the_server_with_the_stored_principals_grant() {
    let token = parse_token("write");
    let principal = Caller::from_token(&parse_name("t"), &token).to_renewal_principal(None);
    assert_eq!(json!(principal), json!({"credential": {"token": "t"}, "claims": {"team": "shop"}}));
    let caller = principal.to_token_caller(&parse_name("t"), &token);
    assert!(caller.is_server() && !caller.is_admin());
    assert!(caller.can_access("shop-a", Some("p")) && !caller.can_access("bank-a", Some("p")));
}

#[test]
fn approve_checks_the_grant_and_the_policy() {
    use AuthorizationError::*;
    let rules = json!({"ssh": {"types": ["user"], "principals": ["${team}"]}});
    let policy =
        Policy::new(parse_name("p"), FieldErrors::collect(|errors| PolicySpec::parse(&rules, errors)).unwrap());
    let try_approve = |caller: &Caller, name: &str, policy_name: Option<&str>, principal: &str| {
        let spec = json!({"type": "user", "principals": [principal], "policy": policy_name});
        let input = NormalizeInput { name: &parse_name(name), spec: &spec, defaults: &Value::Null, stored: None };
        let desired = FieldErrors::collect(|errors| normalize_ssh(input, errors)).unwrap();
        let DesiredCertificate::Issue { normalized, .. } = desired else { panic!("unexpected import") };
        approve(caller, input.name, Some(&policy), normalized, "2030-01-01".parse().unwrap())
    };
    let [writer, reader] = ["write", "read"].map(|action| Caller::from_token(&parse_name("t"), &parse_token(action)));
    assert!(try_approve(&writer, "shop-a", Some("p"), "shop").is_ok());
    assert!(matches!(try_approve(&reader, "shop-a", Some("p"), "shop"), Err(ActionNotGranted { .. })));
    assert!(matches!(try_approve(&writer, "bank-a", Some("p"), "shop"), Err(NameNotGranted { .. })));
    assert!(matches!(try_approve(&writer, "shop-a", None, "shop"), Err(PolicyRequired { .. })));
    assert!(matches!(try_approve(&writer, "shop-a", Some("q"), "shop"), Err(PolicyNotGranted { .. })));
    assert!(matches!(try_approve(&writer, "shop-a", Some("p"), "root"), Err(PolicyViolation(_))));
    assert!(matches!(try_approve(&Caller::admin(), "a", Some("q"), "shop"), Err(PolicyMismatch)));
    assert!(matches!(try_approve(&Caller::admin(), "a", Some("p"), "root"), Err(PolicyViolation(_))));
}
