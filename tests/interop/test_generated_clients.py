"""Tests examples/python and examples/typescript with unmodified clients generated from the OpenAPI file."""

import json
import shutil
from pathlib import Path

from conftest import PROJECT_ROOT
from convergence import WEB_PATH, assert_convergence

OPENAPI_PATH = PROJECT_ROOT / "openapi/openapi.json"


def assert_program_converges(server, shell, *program):
    outputs = []

    def run_tool(sans, dry_run):
        outputs.append(shell.run_command(*program, *sans, *["--dry-run"] * dry_run).stdout)
        return not outputs[-1].startswith("unchanged")

    assert_convergence(server, run_tool)
    assert outputs[-1].startswith("reissued spec_changed\nsans: ")
    assert f"serial {server.get(WEB_PATH)['status']['serial']}" in outputs[-1]
    assert shell.run_command(*program, "not a name", expected_exit_codes=(1,)).stderr.startswith(
        "invalid_spec\nspec.sans[0]: "
    )
    shell.environment["STEADYCERT_TOKEN"] = "wrong"
    assert shell.run_command(*program, "web.internal", expected_exit_codes=(1,)).stderr.startswith("unauthenticated\n")


def test_python_client(server, shell):
    shell.copy_from_project("examples/python")
    bin_directory = Path(shutil.which("openapi-python-client")).parent
    flags = ["--config", "config.yaml", "--meta", "none", "--fail-on-warning"]
    shell.run_command(bin_directory / "openapi-python-client", "generate", "--path", OPENAPI_PATH, *flags)
    shell.run_command(bin_directory / "mypy", ".")
    assert_program_converges(server, shell, bin_directory / "python", "ensure_certificate.py")

    paths = json.loads(OPENAPI_PATH.read_text())["paths"].values()
    generated_operations = {file.stem for file in shell.directory.glob("steadycert_client/api/*/*.py")} - {"__init__"}
    assert len(generated_operations) == sum(map(len, paths))


def test_typescript_client(server, shell):
    shell.copy_from_project("examples/typescript")
    (shell.directory / "node_modules").symlink_to(Path(shutil.which("openapi-typescript")).parents[1])
    manifest = shell.directory / "package.json"
    manifest.write_text(manifest.read_text().replace("../../openapi/openapi.json", str(OPENAPI_PATH)))
    shell.environment["npm_config_update_notifier"] = "false"
    shell.run_command("npm", "run", "generate")
    shell.run_command("npm", "run", "check")
    assert_program_converges(server, shell, "node", "ensure-certificate.ts")

    # The generated types must reject a value of the wrong type and a misspelled field.
    program = shell.directory / "ensure-certificate.ts"
    program.write_text(program.read_text().replace('lifetime: "30d"', "lifetime: 30").replace(".serial", ".serail"))
    errors = shell.run_command("npm", "run", "check", expected_exit_codes=(1, 2)).stdout
    assert "'number' is not assignable to type 'string'" in errors and "serail" in errors
