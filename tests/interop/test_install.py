"""Installs the binary outside the repository, and tests `serve` and `apply` with it."""

import json
import shutil

import pytest
from conftest import PROJECT_ROOT, Shell, get_base_environment, start_server

DOCUMENT = "x509_certificates: {web: {spec: {sans: [web.internal]}, files: {key: web.key, fullchain: web.crt}}}"


@pytest.fixture(scope="module")
def target_directory(binary, tmp_path_factory):
    """Copies the compiled dependencies, so that only steadycert is compiled and the repository's build is untouched."""
    target_directory = tmp_path_factory.mktemp("target")
    ignore_project_artifacts = shutil.ignore_patterns("steadycert*", "libsteadycert*", "api-*", "incremental")
    shutil.copytree(binary.parent, target_directory / "debug", ignore=ignore_project_artifacts, symlinks=True)
    yield target_directory
    shutil.rmtree(target_directory)


def prepare_package_source(build_shell, target_directory):
    """Packages the crate and extracts it. Returns `cargo install` flags."""
    build_shell.run_command(
        "cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--manifest-path", PROJECT_ROOT / "Cargo.toml"
    )
    (package,) = target_directory.glob("package/steadycert-*.crate")
    build_shell.run_command("tar", "-xzf", package, "--strip-components", "1")
    return ["--path", "."]


def prepare_git_source(build_shell, target_directory):
    """Creates a git repository from the working tree, including uncommitted changes. Returns `cargo install` flags."""
    build_shell.copy_from_project(".")
    build_shell.run_command("git", "init", "--quiet")
    build_shell.run_command("git", "add", "--all")
    git_config = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    build_shell.run_command("git", *git_config, "commit", "--quiet", "--no-verify", "--message", "All")
    return ["--git", build_shell.directory.as_uri(), "steadycert"]


@pytest.mark.parametrize("prepare_source", [prepare_package_source, prepare_git_source])
def test_installed_binary_serves_and_applies(prepare_source, target_directory, tmp_path):
    build_shell = Shell(
        tmp_path / "source",
        get_base_environment() | {"CARGO_TARGET_DIR": str(target_directory), "CARGO_INCREMENTAL": "0"},
    )
    build_shell.directory.mkdir()
    flags = ["--debug", "--locked", "--root", tmp_path / "installed", *prepare_source(build_shell, target_directory)]
    print(build_shell.run_command("cargo", "install", *flags, timeout=1200).stderr)
    shutil.rmtree(build_shell.directory)

    binary = tmp_path / "installed/bin/steadycert"
    with start_server(binary, tmp_path / "data") as server:
        shell = Shell.for_server(server, binary, tmp_path)
        (tmp_path / "certs.yaml").write_text(DOCUMENT)
        for expected_changed in [True, False]:
            report = json.loads(shell.run_command(binary, "apply", "-f", "certs.yaml", "--json").stdout)
            assert report["changed"] is expected_changed
        assert (tmp_path / "web.crt").read_bytes() == server.download("/v1/x509/certificates/web/fullchain.pem")
        assert server.get("/openapi.json") == json.loads((PROJECT_ROOT / "openapi/openapi.json").read_text())
