"""Tests examples/curl."""

import json

from convergence import WEB_PATH, assert_convergence, assert_key_and_chain


def test_script_converges_and_deploys_renewals(server, shell):
    shell.copy_from_project("examples/curl")

    def run_tool(sans, dry_run):
        output = shell.run_command(
            "./certificate.sh", "web", json.dumps({"sans": sans}), *["--dry-run"] * dry_run
        ).stdout
        return "files: changed" in output

    assert_convergence(server, run_tool, output_directory=shell.directory)
    assert_key_and_chain(server, shell, shell.directory / "web.key", shell.directory / "web.crt")

    renewed = server.put(f"{WEB_PATH}?reissue=always", server.get(WEB_PATH))
    output = shell.run_command("./certificate.sh", "web", json.dumps(renewed["spec"])).stdout
    assert output == "certificate: unchanged\nfiles: changed\n"
    assert_key_and_chain(server, shell, shell.directory / "web.key", shell.directory / "web.crt")

    assert (
        "spec.sans[0]"
        in shell.run_command("./certificate.sh", "web", '{"sans": ["not a name"]}', expected_exit_codes=(1,)).stderr
    )
    assert_key_and_chain(server, shell, shell.directory / "web.key", shell.directory / "web.crt")
