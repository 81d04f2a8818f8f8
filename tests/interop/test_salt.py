"""Tests examples/salt with `salt-call --local`."""

import getpass
import json

from convergence import assert_convergence, assert_key_and_chain

CERTIFICATE_PATH = "/v1/x509/certificates/web-alpha"


def test_state_converges_and_reports_file_changes(server, shell):
    shell.copy_from_project("examples/salt")
    host_directory = shell.directory / "host"
    host_directory.mkdir()
    # The disabled grains are slow to collect, and the state does not use them.
    minion = {"id": "alpha", "root_dir": str(shell.directory / "root"), "user": getpass.getuser()}
    minion |= {"master": "127.0.0.1", "enable_fqdns_grains": False, "enable_gpu_grains": False}
    (shell.directory / "minion").write_text(json.dumps(minion))
    # The state must take the server's URL and token from the pillar, not from the environment.
    del shell.environment["STEADYCERT_URL"], shell.environment["STEADYCERT_TOKEN"]

    def apply_state(sans, dry_run, expected_exit_codes=(0,)):
        reload = ["sh", "-c", f"echo nginx >> {host_directory}/reloads"]
        settings = {
            "url": server.url,
            "token": server.token,
            "sans": sans,
            "folder": str(host_directory),
            "reload": reload,
        }
        command = ["salt-call", "--local", "--out", "json"]
        command += ["--config-dir", shell.directory, "--file-root", shell.directory]
        command += ["--retcode-passthrough", "state.apply", "certificates", "sync_mods=states", f"test={dry_run}"]
        output = shell.run_command(
            *command, "pillar=" + json.dumps({"steadycert": settings}), expected_exit_codes=expected_exit_codes
        ).stdout
        assert server.token not in output
        (state,) = json.loads(output)["local"].values()
        return state

    def run_tool(sans, dry_run):
        state = apply_state(sans, dry_run)
        assert state["result"] is (None if dry_run and state["changes"] else True)
        return bool(state["changes"])

    assert_convergence(server, run_tool, CERTIFICATE_PATH, host_directory)
    assert_key_and_chain(server, shell, host_directory / "web.key", host_directory / "web.crt", CERTIFICATE_PATH)
    assert (host_directory / "reloads").read_text().split() == ["nginx"] * 2

    # Test mode reports a file change along with a reissue. A real run applies it even if the certificate is current.
    (host_directory / "web.key").chmod(0o600)
    planned_change = apply_state(["other.internal"], dry_run=True)["changes"]["x509_certificates/web-alpha"]
    assert planned_change["action"] == "reissued"
    assert planned_change["files"]["key"]["diff"] == [{"field": "mode", "before": "0600", "after": "0640"}]
    assert run_tool(["web.internal", "www.internal"], dry_run=False)
    assert (host_directory / "web.key").stat().st_mode & 0o777 == 0o640
    assert server.get(CERTIFICATE_PATH)["status"]["generation"] == 2

    rejected_state = apply_state(["not a name"], dry_run=True, expected_exit_codes=(1, 2))
    assert rejected_state["result"] is False and "sans[0]" in rejected_state["comment"]
