"""Runs the `sh` blocks of each documentation page in order, and checks that relative links resolve."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from conftest import PROJECT_ROOT

README = PROJECT_ROOT / "README.md"
PAGES = sorted(PROJECT_ROOT.glob("docs/*.md"))
ALL_MARKDOWN_FILES = [*sorted(PROJECT_ROOT.glob("*.md")), *PAGES, *sorted(PROJECT_ROOT.glob("examples/**/*.md"))]
CODE_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)

# Runs the README's cargo commands in the repository, but with the existing debug build: a release build takes minutes.
CARGO_WRAPPER = """
cargo() (
    cd "$PROJECT_ROOT"
    if [[ $1 == install ]]; then exec cargo "$@" --debug --root "$HOME"; fi
    exec cargo "${@/#--release/--profile=dev}"
)
"""


def get_relative_path(page):
    return str(page.relative_to(PROJECT_ROOT))


def extract_shell_blocks(page):
    blocks = CODE_BLOCK.findall(page.read_text())
    return [re.sub(f"(?m)^{indent}", "", text) for indent, language, text in blocks if language == "sh"]


def extract_prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def extract_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", extract_prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def build_environment(home_directory, binary_directory, **variables):
    """Returns the environment of a new user, without steadycert settings, XDG directories or proxies."""
    excluded = re.compile("(?i)STEADYCERT_|XDG_|.*_proxy$")
    inherited = {name: value for name, value in os.environ.items() if not excluded.match(name)}
    return inherited | {"HOME": str(home_directory), "PATH": f"{binary_directory}:{inherited['PATH']}"} | variables


@contextlib.contextmanager
def start_bash(blocks, working_directory, environment, stdout):
    """Runs `blocks` in one bash process. On exit, kills its process group, including background processes."""
    command = ["bash", "-exo", "pipefail", "-c", "\n".join(blocks)]
    options = {"stdin": subprocess.DEVNULL, "stdout": stdout, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=working_directory, env=environment, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", [page for page in PAGES if extract_shell_blocks(page)], ids=get_relative_path)
def test_page_commands_succeed(page, server, binary, tmp_path):
    environment = build_environment(
        tmp_path,
        binary.parent,
        STEADYCERT_URL=server.url,
        STEADYCERT_TOKEN=server.token,
        STEADYCERT_DATA_DIR=str(server.data_dir),
    )
    with start_bash(extract_shell_blocks(page), tmp_path, environment, None) as process:
        assert process.wait(timeout=120) == 0


def test_readme_commands_return_the_same_certificate_twice(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    server_block, *client_blocks = (block.replace("127.0.0.1:8740", address) for block in extract_shell_blocks(README))
    environment = build_environment(
        tmp_path,
        tmp_path / "bin",
        PROJECT_ROOT=str(PROJECT_ROOT),
        # HOME is `tmp_path`, so the locations of the Rust toolchain must be explicit.
        CARGO_HOME=os.environ.get("CARGO_HOME", str(Path.home() / ".cargo")),
        RUSTUP_HOME=os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        STEADYCERT_LISTEN=address,
        STEADYCERT_URL=f"http://{address}",
    )
    with start_bash([CARGO_WRAPPER, server_block], tmp_path, environment, subprocess.PIPE) as server_process:
        assert server_process.stdout.readline() == f"steadycert is listening on http://{address}\n"
        with start_bash([CARGO_WRAPPER, *client_blocks], tmp_path, environment, subprocess.PIPE) as client_process:
            output, _ = client_process.communicate(timeout=1200)
            assert client_process.returncode == 0
    created, repeated = (json.loads(line) for line in output.splitlines()[:2])
    assert (created["action"], repeated["action"]) == ("created", "unchanged")
    assert created["status"]["certificate"] == repeated["status"]["certificate"]
    assert (tmp_path / "bin/steadycert").exists()
    assert (tmp_path / "tls/shop.crt").exists()


@pytest.mark.parametrize("page", ALL_MARKDOWN_FILES, ids=get_relative_path)
def test_relative_links_resolve(page):
    broken_links = []
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)\)", extract_prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in extract_anchors(target)):
            broken_links.append(link)
    assert not broken_links


def test_readme_links_to_every_page():
    assert [path for path in map(get_relative_path, PAGES) if f"]({path})" not in README.read_text()] == []
