use serde_json::json;

use super::support::*;

/// Signs each (subject, SAN, is allowed) case under an intermediate whose root has `constraints`. Both `Authority` and
/// OpenSSL must produce the expected result.
#[track_caller]
fn assert_results(constraints: &str, cases: &[(&str, &str, bool)]) {
    let directory = TestDirectory::new();
    directory.create_with_openssl("root", None, &format!("{CA_EXTENSIONS}\nnameConstraints=critical,{constraints}"));
    directory.issue_ca("ca", &generate_p256(), Some(&directory.load_ca(&["root"])), CaConstraints::default()).unwrap();
    let (constrained, unconstrained) = (directory.load_ca(&["ca", "root"]), directory.load_ca(&["ca"]));
    for (subject, san, is_allowed) in cases {
        let profile = create_profile(subject, &[san]);
        let result = directory.issue_leaf("leaf", &constrained, &profile).map(drop);
        assert_eq!(result, constrained.authority.check_leaf_names(&profile.subject, &profile.sans));
        assert_eq!(result.is_ok(), *is_allowed, "{subject} {san}: {result:?}");
        directory.issue_leaf("leaf", &unconstrained, &profile).unwrap();
        let openssl_result =
            directory.try_run("openssl verify -x509_strict -CAfile root.pem -untrusted ca.pem leaf.pem");
        assert_eq!(openssl_result.is_ok(), *is_allowed, "{subject} {san}: {openssl_result:?}");
    }
}

#[test]
fn dns_constraints_agree_with_openssl() {
    assert_results(
        "permitted;DNS:Shop.example,permitted;DNS:.below.example,excluded;DNS:secret.shop.example",
        &[
            ("", "shop.example", true),
            ("", "a.b.shop.example", true),
            ("", "workshop.example", false),
            ("", "below.example", false),
            ("", "*.below.example", true),
            ("", "*.example", false),
            ("", "a.secret.shop.example", false),
            ("", "10.0.0.5", true),
            ("CN=other.example", "10.0.0.5", false),
            ("CN=10.0.0.5", "10.0.0.5", false),
            ("CN=other.example", "shop.example", true),
            ("CN=Dr. Al", "al@other.example", true),
            ("CN=web", "10.0.0.5", true),
        ],
    );
}

#[test]
fn ip_constraints_agree_with_openssl() {
    assert_results(
        "permitted;IP:10.0.0.0/255.0.0.0,excluded;IP:10.9.0.0/255.255.0.0",
        &[
            ("", "10.1.2.3", true),
            ("", "10.9.0.1", false),
            ("", "11.0.0.1", false),
            ("", "::ffff:10.1.2.3", false),
            ("", "any.example", true),
        ],
    );
}

#[test]
fn email_uri_and_other_name_constraints_agree_with_openssl() {
    assert_results(
        "permitted;email:shop.example,permitted;email:.below.example,permitted;email:Al@one.example,\
         permitted;URI:shop,permitted;URI:.below.example,permitted;otherName:msUPN;UTF8:@shop.example",
        &[
            ("", "al@shop.example", true),
            ("", "al@a.shop.example", false),
            ("", "al@a.below.example", true),
            ("", "Al@one.example", true),
            ("", "al@one.example", false),
            ("emailAddress=al@other.example", "al@shop.example", false),
            ("", "spiffe://shop/a", true),
            ("", "https://a.below.example:8443/a", true),
            ("", "spiffe://a.shop/a", false),
            ("", "spiffe://shop/a:b", false),
            ("", "urn:shop:a", false),
            ("", "UPN:al@shop.example", false),
        ],
    );
}

#[test]
fn directory_name_constraints_agree_with_openssl() {
    assert_results(
        "permitted;dirName:prefix\n[prefix]\nC=DE\nO=SHOP",
        &[
            ("/C=DE/O=Shop/CN=a", "a.example", true),
            ("/C=DE/O=Other/CN=a", "a.example", false),
            ("/O=Shop/C=DE", "a.example", false),
            ("", "a.example", true),
        ],
    );
}

#[test]
fn constraints_are_encoded_and_ambiguous_names_are_excluded() {
    let directory = TestDirectory::new();
    let names = json!({
        "permitted": ["DNS:shop.example", "IP:10.0.0.0/8", "IP:fd00::/8", "email:shop.example"],
        "excluded": ["DNS:secret.shop.example", "URI:secret.example"],
    });
    let constraints = CaConstraints { names: serde_json::from_value(names).unwrap(), ..CaConstraints::default() };
    directory.issue_ca("root", &generate_p256(), None, constraints).unwrap();
    assert_contains_all(
        &directory.run("openssl x509 -in root.pem -noout -ext nameConstraints"),
        &[
            "critical",
            "DNS:shop.example",
            "IP:10.0.0.0/255.0.0.0",
            "IP:FD00:",
            "email:shop.example",
            "URI:secret.example",
        ],
    );
    let root = directory.load_ca(&["root"]);
    let leaf = directory.issue_leaf("leaf", &root, &create_profile("", &["*.web.shop.example", "fd00::1"])).unwrap();
    verify_with_webpki(&leaf, &root.certificate, &[]).unwrap();
    for san in
        ["*.shop.example", "https://al:x@secret.example/", "https://secret.example?a", "https://secret.example./"]
    {
        assert_rejected(directory.issue_leaf("leaf", &root, &create_profile("", &[san])), "spec.sans", "is excluded");
    }
    assert_rejected(
        directory.issue_leaf("leaf", &root, &create_profile("CN=*.other.example", &["10.0.0.1"])),
        "spec.subject",
        "DNS:shop.example",
    );
}

#[test]
fn an_intermediate_must_itself_be_within_the_constraints() {
    let directory = TestDirectory::new();
    directory.create_with_openssl(
        "root",
        None,
        &format!("{CA_EXTENSIONS}\nnameConstraints=permitted;dirName:prefix\n[prefix]\nO=Other"),
    );
    let signed =
        directory.issue_ca("ca", &generate_p256(), Some(&directory.load_ca(&["root"])), CaConstraints::default());
    assert_rejected(signed, "spec.subject", "O=Other");
    directory.create_with_openssl("ca", Some("root"), CA_EXTENSIONS);
    assert_rejected(directory.check_can_issue(&["ca", "root"]), "spec.certificate", "O=Other");
}
