"""Lints the certificates, CRLs and OCSP responses that the server signs with pkilint."""

import subprocess

import pytest

LEAVES_PATH = "/v1/x509/certificates"
ISSUERS_PATH = "/v1/x509/issuers"
SPECS = [
    {"sans": ["web.example.com"]},
    {"sans": ["bücher.example.com", "192.0.2.1", "2001:db8::1"], "lifetime": "4y"},
    {"sans": ["https://example.com/a", "ops@example.com"], "usages": ["email_protection"]},
    {"subject": {"C": "de", "ST": "NRW", "L": "Köln", "O": "Shop", "OU": "Web", "CN": "web.example.com"}},
    {"subject_dn": "CN=A Person,OU=y,OU=x,DC=example,DC=com", "usages": ["client_auth"]},
    *({"sans": ["example.com"], "key": {"algorithm": name}} for name in ["ecdsa-p521", "ed25519", "rsa-2048"]),
]


@pytest.fixture
def server_flags():
    return ["--public-url", "http://ca.example.com"]


@pytest.fixture
def lint(tmp_path):
    def run_linter(linter, *documents):
        """Returns the linter's output if it finds an error, and an empty string otherwise."""
        files = [tmp_path / f"document-{n}" for n in range(len(documents))]
        for file, document in zip(files, documents, strict=True):
            file.write_bytes(document if isinstance(document, bytes) else document.encode())
        profile = ["--type", "CRL", "--profile", "PKIX"] if linter == "lint_crl" else []
        command = [linter, "lint", "--severity", "ERROR", *profile, *files]
        result = subprocess.run(command, capture_output=True, text=True)
        return result.stdout + result.stderr if result.returncode else ""

    return run_linter


def test_linter_detects_an_invalid_serial(lint, tmp_path):
    command = "openssl req -x509 -newkey ed25519 -nodes -keyout key -subj /CN=a -set_serial 0"
    certificate = subprocess.check_output(command.split(), cwd=tmp_path)
    assert "serial" in lint("lint_pkix_cert", certificate)


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_leaf_has_no_errors(server, lint, spec):
    status = server.put(f"{LEAVES_PATH}/leaf", {"spec": spec})["status"]
    assert lint("lint_pkix_cert", status["certificate"]) == ""


def test_wildcard_leaf_has_only_the_domain_syntax_error(server, lint):
    """pkilint follows RFC 5280, which does not define wildcard names."""
    status = server.put(f"{LEAVES_PATH}/leaf", {"spec": {"sans": ["*.example.com"]}})["status"]
    findings = [line.strip() for line in lint("lint_pkix_cert", status["certificate"]).splitlines() if "(" in line]
    assert findings == ['pkix.invalid_domain_name_syntax (ERROR): Invalid domain name syntax: "*.example.com"']


@pytest.mark.parametrize("algorithm", ["ecdsa-p256", "ecdsa-p384", "ed25519", "rsa-2048"])
def test_chain_crls_and_ocsp_responses_have_no_errors(server, lint, tmp_path, algorithm):
    key = {"algorithm": algorithm}
    constraints = {"permitted": ["example.com", "192.0.2.0/24"], "excluded": ["vault.example.com"]}
    # The root expires after 2049, so its notAfter is a GeneralizedTime instead of a UTCTime.
    root = server.put(f"{ISSUERS_PATH}/top", {"spec": {"subject": {"CN": "Top"}, "key": key, "lifetime": "40y"}})
    spec = {
        "subject": {"CN": "Intermediate"},
        "key": key,
        "parent": "top",
        "path_length": 0,
        "name_constraints": constraints,
    }
    issuer = server.put(f"{ISSUERS_PATH}/intermediate", {"spec": spec})
    leaves = {
        name: server.put(f"{LEAVES_PATH}/{name}", {"spec": {"issuer": "intermediate", "sans": ["example.com"]}})
        for name in ["good", "unspecified", "key_compromise"]
    }
    root, issuer, leaf = (resource["status"]["certificate"] for resource in [root, issuer, leaves["good"]])
    for signer, signed in [(root, issuer), (issuer, leaf)]:
        assert lint("lint_pkix_cert", signer) == ""
        assert lint("lint_pkix_signer_signee_cert_chain", signer, signed) == ""

    for reason in ["unspecified", "key_compromise"]:
        server.post(f"{LEAVES_PATH}/{reason}/revoke", {"reason": reason})
    # The CRL of `top` is empty, and the CRL of `intermediate` has two entries.
    for issuer_name in ["top", "intermediate"]:
        assert lint("lint_crl", server.download(f"{ISSUERS_PATH}/{issuer_name}/crl")) == ""

    (tmp_path / "issuer.pem").write_text(issuer)
    for resource in leaves.values():
        command = f"openssl ocsp -issuer issuer.pem -serial 0x{resource['status']['serial']} -reqout request"
        subprocess.run(command.split(), cwd=tmp_path, check=True)
        response = server.send_request("POST", f"{ISSUERS_PATH}/intermediate/ocsp", (tmp_path / "request").read_bytes())
        assert lint("lint_ocsp_response", response) == ""
