"""Assertions shared by the tests of the examples."""

import time

WEB_PATH = "/v1/x509/certificates/web"
WAIT_TIMEOUT_SECONDS = 60


def assert_convergence(server, run_tool, certificate_path=WEB_PATH, output_directory=None):
    """Asserts that the first run creates, the second changes nothing, a new SAN reissues, and dry runs predict each.

    `run_tool(sans, dry_run)` runs the tool and returns True if it reported a change. The tool writes its files to
    `output_directory`.
    """

    def take_snapshot():
        files = sorted(output_directory.rglob("*")) if output_directory else []
        file_metadata = [(file, file.stat().st_mtime_ns, file.stat().st_mode) for file in files]
        return server.get("/v1/events?limit=1000")["items"], file_metadata

    def assert_issues(sans, expected_generation):
        snapshot = take_snapshot()
        assert run_tool(sans, dry_run=True), "the dry run reported no change"
        assert take_snapshot() == snapshot, "the dry run changed events or files"
        assert run_tool(sans, dry_run=False), "the run reported no change"
        status = server.get(certificate_path)["status"]
        assert status["generation"] == expected_generation
        assert status["normalized"]["sans"] == [f"DNS:{san}" for san in sans]

    assert_issues(["web.internal"], expected_generation=1)
    converged_snapshot = take_snapshot()
    assert not run_tool(["web.internal"], dry_run=True), "the dry run reported a change for an unchanged spec"
    assert not run_tool(["web.internal"], dry_run=False), "the second run reported a change"
    assert take_snapshot() == converged_snapshot, "the second run changed events or files"
    assert_issues(["web.internal", "www.internal"], expected_generation=2)


def assert_key_and_chain(server, shell, key_file, fullchain_file, certificate_path=WEB_PATH):
    """Asserts that `fullchain_file` is current, and that `key_file` matches it and is not accessible to others."""
    assert fullchain_file.read_bytes() == server.download(f"{certificate_path}/fullchain.pem")
    assert key_file.stat().st_mode & 0o007 == 0
    expected_public_key = shell.run_command("openssl", "x509", "-in", fullchain_file, "-noout", "-pubkey").stdout
    assert shell.run_command("openssl", "pkey", "-in", key_file, "-pubout").stdout == expected_public_key


def wait_until(condition, description):
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {WAIT_TIMEOUT_SECONDS} s waiting until {description}"
        time.sleep(0.1)
