//! Fuzzes the text parsers. A value is stored as its `Display` text, so that text must parse to the same value.
//! Otherwise a row would be unreadable, or every PUT would reissue.

use std::{fmt::Display, panic::catch_unwind, str::FromStr};

use fastrand::Rng;
use steadycert::spec::{Duration, Instant, Name, RenewBefore, ssh, x509};

use super::mutate::mutate_text;
use crate::support::*;

/// `check` returns true if the parser accepted the text.
fn fuzz_parser(examples: &[&str], check: fn(&str) -> bool) {
    examples.iter().for_each(|example| assert!(check(example), "{example:?} was rejected"));
    let (mut rng, mut accepted) = (Rng::with_seed(5), Vec::from_iter(examples.iter().map(ToString::to_string)));
    for _ in 0..2000 * effort_multiplier() {
        // Mutating accepted inputs again reaches edge cases that a single mutation does not.
        let pool_size = if rng.bool() { examples.len() } else { accepted.len() };
        let original = &accepted[rng.usize(..pool_size)];
        let text = mutate_text(&mut rng, original);
        if catch_unwind(|| check(&text)).unwrap_or_else(|_| panic!("panicked on the input {text:?}"))
            && text.len() < 300
        {
            accepted.push(text);
        }
    }
    assert!(accepted.len() > examples.len() + 10, "too few mutations were accepted");
}

fn check_round_trip<T: FromStr<Err: Display> + Display + PartialEq>(text: &str) -> bool {
    let Ok(value) = text.parse::<T>() else { return false };
    let displayed = value.to_string();
    assert!(!displayed.contains(char::is_control), "{displayed:?} contains a control character");
    match displayed.parse::<T>() {
        Ok(reparsed) => assert!(reparsed == value, "{displayed:?} parses as {:?}", reparsed.to_string()),
        Err(error) => panic!("{displayed:?} does not parse: {error}"),
    }
    true
}

#[test]
fn names_round_trip() {
    fuzz_parser(&["web", "A.b_c@d-1"], check_round_trip::<Name>);
}

#[test]
fn distinguished_names_round_trip() {
    let examples = [
        "CN=a,OU=y,OU=x,C=DE",
        "/DC=com/O=Shop\\/1/CN=é",
        "CN=a\\,b+UID=7, O=\\ x\\2B",
        "2.5.4.3=x,emailAddress=a@b.example",
    ];
    fuzz_parser(&examples, check_round_trip::<x509::Subject>);
}

#[test]
fn subject_alternative_names_round_trip() {
    let examples = [
        "*.Web.Internal.",
        "DNS:bücher.example",
        "10.0.0.5",
        "IP Address:2001:db8::1",
        "spiffe://shop/web?a=%20#b",
        "URI:urn:x:y",
        "ops@Shop.example",
        "UPN:a@b.example",
    ];
    fuzz_parser(&examples, check_round_trip::<x509::San>);
}

#[test]
fn name_constraints_round_trip() {
    fuzz_parser(
        &[".shop.internal", "DNS:a.b", "10.0.0.0/8", "IP:fd00::/8", "email:shop.example"],
        check_round_trip::<x509::Subtree>,
    );
}

#[test]
fn object_identifiers_and_usages_round_trip() {
    fuzz_parser(&["1.2.840.113549", "2.999.1"], check_round_trip::<x509::Oid>);
    fuzz_parser(&["serverAuth", "1.3.6.1.5.5.7.3.2"], check_round_trip::<x509::ExtendedKeyUsage>);
}

#[test]
fn durations_and_instants_round_trip() {
    fuzz_parser(&["90d", "+12w6d", "1 year, 2 hours", "P1DT2H", "1.5h"], check_round_trip::<Duration>);
    fuzz_parser(&["30d", "33%"], check_round_trip::<RenewBefore>);
    fuzz_parser(
        &["2030-01-31", "1970-01-01 12:00:00", "9999-12-31T23:59:59Z", "2030-01-31T12:00:00.5+02:00"],
        check_round_trip::<Instant>,
    );
}

#[test]
fn ssh_options_round_trip() {
    let examples = [
        "clear\nno-pty",
        "permit-pty\nverify-required",
        "force-command=echo 'a=b'",
        "source-address=10.0.0.0/8,::1",
        "critical:a@b=c\nextension:d@e",
    ];
    fuzz_parser(&examples, |text| {
        let parse_options = |lines: Vec<String>| {
            let options = lines.iter().map(|line| line.parse()).collect::<Result<Vec<_>, _>>()?;
            ssh::Options::with_defaults(&options, ssh::CertType::User)
        };
        let Ok(options) = parse_options(text.split('\n').map(Into::into).collect()) else { return false };
        let formatted = options.to_effects().iter().map(ToString::to_string).collect::<Vec<_>>();
        assert!(parse_options(formatted.clone()) == Ok(options), "{formatted:?} parses to different options");
        true
    });
}
