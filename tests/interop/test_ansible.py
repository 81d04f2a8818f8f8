"""Tests examples/ansible, with this machine as the managed host and a temporary directory for its files."""

import json
import re
import sys

from convergence import assert_convergence, assert_key_and_chain, wait_until

X509_PATH = "/v1/x509/certificates/web.internal"
SSH_PATH = "/v1/ssh/certificates/web.internal"


def test_playbook_converges_and_deploys_automatic_renewals(server, shell):
    shell.copy_from_project("examples/ansible")
    host_directory = shell.directory / "host"
    host_directory.mkdir()
    shell.run_command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", host_directory / "host_key")
    shell.environment |= {"ANSIBLE_HOME": str(shell.directory / "home"), "ANSIBLE_PIPELINING": "1", "LC_ALL": "C.UTF-8"}
    outputs = []

    def run_tool(sans, dry_run):
        variables = {
            "host_names": sans,
            "tls_folder": str(host_directory / "tls"),
            "ssh_host_key": str(host_directory / "host_key"),
            "reload_command": ["sh", "-c", f'echo "$0" >> {host_directory}/reloads'],
            "ansible_python_interpreter": sys.executable,
        }
        flags = ["--connection", "local", "--diff", "--extra-vars", json.dumps(variables), *["--check"] * dry_run]
        outputs.append(shell.run_command("ansible-playbook", "-i", "web.internal,", "site.yml", *flags).stdout)
        changed = "changed=0 " not in outputs[-1]
        assert re.findall(r"RUNNING HANDLER \[Reload (\w+)", outputs[-1]) == ["nginx", "sshd"] * changed
        assert server.token not in outputs[-1]
        return changed

    def assert_files(expected_reload_count):
        assert_key_and_chain(server, shell, host_directory / "tls/web.key", host_directory / "tls/web.crt", X509_PATH)
        assert (host_directory / "host_key-cert.pub").read_bytes() == server.download(f"{SSH_PATH}/cert.pub")
        assert (host_directory / "reloads").read_text().split() == ["nginx", "sshd"] * expected_reload_count

    assert_convergence(server, run_tool, X509_PATH, host_directory)
    assert_files(expected_reload_count=2)
    new_san_dry_run_output = outputs[-2]
    for expected_text in ["spec_changed", "DNS:www.internal", '"field": "principals"', "+(a new certificate)"]:
        assert expected_text in new_san_dry_run_output
    certificate_description = shell.run_command("ssh-keygen", "-L", "-f", host_directory / "host_key-cert.pub").stdout
    assert "host certificate" in certificate_description and "www.internal" in certificate_description
    fingerprint = shell.run_command("ssh-keygen", "-l", "-f", host_directory / "host_key.pub").stdout.split()[1]
    assert fingerprint in certificate_description

    # Rotating the issuers triggers `auto_renew` immediately, so the test need not wait for the renewal time.
    for issuer in ["/v1/x509/issuers/default", "/v1/ssh/issuers/host"]:
        server.put(issuer, {"spec": server.get(issuer)["spec"] | {"key_version": 2, "activate_after": "0s"}})
    wait_until(
        lambda: all(server.get(path)["status"]["generation"] == 3 for path in [X509_PATH, SSH_PATH]),
        "both certificates are renewed",
    )
    assert run_tool(["web.internal", "www.internal"], dry_run=False)
    assert re.findall(r"TASK \[Request .*\n(\w+):", outputs[-1]) == ["ok", "ok"]
    assert_files(expected_reload_count=3)
