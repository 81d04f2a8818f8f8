"""Tests examples/opentofu, with the restapi provider from the same installation as `tofu`."""

import json
import re
import shutil
from pathlib import Path

import pytest
from convergence import WEB_PATH, assert_convergence, wait_until

UPLOADED_PATH = "/v1/x509/certificates/uploaded"
ISSUER_PATH = "/v1/x509/issuers/shop"
POLICY_PATH = "/v1/policies/shop"


@pytest.fixture
def tofu(server, shell):
    shell.copy_from_project("examples/opentofu")
    openssl_command = (
        "openssl req -x509 -newkey ed25519 -nodes -keyout uploaded.key -out uploaded.crt -subj /CN=uploaded.example.com"
    )
    shell.run_command(*openssl_command.split())
    mirror = shell.directory / "mirror"
    (shell.directory / "tofurc").write_text(
        f'provider_installation {{\n  filesystem_mirror {{ path = "{mirror}" }}\n}}\n'
    )
    shell.environment |= {
        "TF_CLI_CONFIG_FILE": str(shell.directory / "tofurc"),
        "TF_CLI_ARGS": "-no-color",
        "TF_VAR_url": server.url,
        "TF_VAR_token": server.token,
        "TF_VAR_uploaded_certificate": (shell.directory / "uploaded.crt").read_text(),
        "TF_VAR_uploaded_key": (shell.directory / "uploaded.key").read_text(),
    }
    # conda-forge installs the provider under a source address that differs from its published one.
    shell.run_command("tofu", "get")
    address = re.search(r"provider\[(.+?)]", shell.run_command("tofu", "providers").stdout)[1]
    (provider_directory,) = Path(shutil.which("tofu")).parents[1].glob("plugins/*/*/restapi")
    shutil.copytree(provider_directory, mirror / address)
    shell.run_command("tofu", "init")
    return lambda *arguments, **options: shell.run_command("tofu", *arguments, **options)


def get_planned_modules(tofu):
    """Returns the addresses of the modules that `tofu plan` would change."""
    lines = map(json.loads, tofu("plan", "-json").stdout.splitlines())
    return {line["change"]["resource"]["module"] for line in lines if line["type"] == "planned_change"}


def test_apply_converges_and_destroy_deletes(server, shell, tofu):
    def run_tool(sans, dry_run):
        variable = f"-var=sans={json.dumps(sans)}"
        if dry_run:
            return tofu("plan", "-detailed-exitcode", variable, expected_exit_codes=(0, 2)).returncode == 2
        return "0 added, 0 changed, 0 destroyed" not in tofu("apply", "-auto-approve", variable).stdout

    tofu("fmt", "-check", "-diff", "-recursive")
    assert_convergence(server, run_tool)
    assert tofu("output", "-raw", "web_fullchain").stdout.encode() == server.download(f"{WEB_PATH}/fullchain.pem")
    assert server.download(f"{UPLOADED_PATH}/key.pem") == (shell.directory / "uploaded.key").read_bytes()
    serial = server.get(WEB_PATH)["status"]["serial"]

    tofu("destroy", "-auto-approve")
    for path in [WEB_PATH, UPLOADED_PATH, ISSUER_PATH, POLICY_PATH]:
        server.send_request("GET", path, expected_statuses=(404,))
    assert "revocation" in server.get(f"/v1/x509/issued/{serial}")


def test_drift_is_detected_and_corrected(server, tofu):
    tofu("apply", "-auto-approve")
    expected_specs = {path: server.get(path)["spec"] for path in [WEB_PATH, UPLOADED_PATH, ISSUER_PATH, POLICY_PATH]}

    def assert_drift_corrected(*modules):
        assert get_planned_modules(tofu) == {f"module.{name}" for name in modules}
        tofu("apply", "-auto-approve")
        assert {path: server.get(path)["spec"] for path in expected_specs} == expected_specs
        assert get_planned_modules(tofu) == set()

    server.put(WEB_PATH, {"spec": expected_specs[WEB_PATH] | {"sans": ["other.internal"]}})
    server.put(POLICY_PATH, {"spec": {"x509": expected_specs[POLICY_PATH]["x509"] | {"allow_wildcards": True}}})
    server.put(ISSUER_PATH, {"spec": expected_specs[ISSUER_PATH], "labels": {"added": "elsewhere"}})
    server.send_request("DELETE", UPLOADED_PATH)
    assert_drift_corrected("web", "policy", "issuer", "uploaded")


def test_due_certificate_is_renewed(server, shell, tofu):
    main = shell.directory / "main.tf"
    main.write_text(
        main.read_text().replace("sans = var.sans", 'sans = var.sans, lifetime = "9s", renew_before = "8s"')
    )
    tofu("apply", "-auto-approve")
    wait_until(lambda: server.get(WEB_PATH)["status"]["state"] != "valid", "the certificate is due for renewal")
    assert get_planned_modules(tofu) == {"module.web"}
    tofu("apply", "-auto-approve")
    assert server.get(WEB_PATH)["status"]["generation"] == 2


def test_rejected_put_fails_the_plan_and_is_recoverable(server, tofu):
    tofu("apply", "-auto-approve")
    server.put(POLICY_PATH, {"spec": {"x509": {"issuers": ["shop"]}}})
    assert "policy_violation" in tofu("plan", expected_exit_codes=(1,)).stderr
    tofu("apply", "-auto-approve", "-target=module.policy")
    assert get_planned_modules(tofu) == set()

    server.post(f"{WEB_PATH}/revoke", {})
    assert "revoked" in tofu("plan", expected_exit_codes=(1,)).stderr
    tofu("destroy", "-auto-approve", "-refresh=false")
    server.send_request("GET", WEB_PATH, expected_statuses=(404,))
