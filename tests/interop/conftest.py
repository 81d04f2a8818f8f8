"""Fixtures that start a real server for each test. `tests/run interop` builds the binary and installs the tools."""

import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

PROJECT_ROOT = Path(__file__).resolve().parents[2]
NO_PROXY_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Server:
    url: str
    token: str
    data_dir: Path

    def send_request(self, method, path, body=None, expected_statuses=(200, 201, 204)):
        """Returns the response body. Encodes `body` as JSON unless it is bytes."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Authorization": f"Bearer {self.token}"}, method=method
        )
        try:
            response = NO_PROXY_OPENER.open(request, timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            content = response.read()
        assert response.status in expected_statuses, f"{method} {path} returned {response.status}: {content!r}"
        return content

    def download(self, path):
        return self.send_request("GET", path)

    def get(self, path):
        return json.loads(self.download(path))

    def put(self, path, body):
        return json.loads(self.send_request("PUT", path, body))

    def post(self, path, body):
        return json.loads(self.send_request("POST", path, body))


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ["STEADYCERT_BINARY"])


@pytest.fixture
def server_flags():
    """Override this fixture in a module to pass extra flags to `steadycert serve`."""
    return []


@contextmanager
def start_server(binary, data_dir, flags=(), address="127.0.0.1:0"):
    command = [binary, "serve", "--listen", address, "--data-dir", data_dir, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=get_base_environment()) as process:
        try:
            first_line = process.stdout.readline()
            assert first_line.startswith("steadycert is listening on "), "the server did not start"
            yield Server(first_line.split()[-1], (data_dir / "admin.token").read_text().strip(), data_dir)
        finally:
            process.kill()


@pytest.fixture
def server(binary, server_flags, tmp_path_factory):
    with start_server(binary, tmp_path_factory.mktemp("server") / "data", server_flags) as server:
        yield server


def get_base_environment():
    """Returns the environment without STEADYCERT_* variables, which could point to a server other than the test's."""
    return {name: value for name, value in os.environ.items() if not name.startswith("STEADYCERT_")}


@dataclass
class Shell:
    """A working directory and an environment in which to run commands."""

    directory: Path
    environment: dict

    @classmethod
    def for_server(cls, server, binary, directory):
        """Returns a shell with `binary` on its PATH, and with the URL and admin token of `server`."""
        path = f"{binary.parent}{os.pathsep}{os.environ['PATH']}"
        variables = {"STEADYCERT_URL": server.url, "STEADYCERT_TOKEN": server.token, "no_proxy": "*", "PATH": path}
        return cls(directory, get_base_environment() | variables)

    def copy_from_project(self, relative_path):
        """Skips files that git ignores, so that the output of an earlier manual run cannot affect the test."""
        source = PROJECT_ROOT / relative_path
        list_command = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
        for file in subprocess.check_output(list_command, cwd=source, text=True).splitlines():
            (self.directory / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / file, self.directory / file)

    def run_command(self, *command, expected_exit_codes=(0,), timeout=300):
        options = {"cwd": self.directory, "env": self.environment, "stdin": subprocess.DEVNULL, "timeout": timeout}
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode in expected_exit_codes, (
            f"{command[0]} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
        )
        return result


@pytest.fixture
def shell(server, binary, tmp_path):
    return Shell.for_server(server, binary, tmp_path)
