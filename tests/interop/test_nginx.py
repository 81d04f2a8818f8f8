"""Tests examples/nginx. nginx listens on a Unix socket in the temporary directory, so it needs no free port."""

import socket
import ssl
import subprocess
from contextlib import contextmanager

from convergence import WEB_PATH, assert_convergence, wait_until


@contextmanager
def start_process(shell, *command):
    with subprocess.Popen(command, cwd=shell.directory, env=shell.environment) as process:
        try:
            yield
            assert process.poll() is None, f"{command[0]} exited unexpectedly"
        finally:
            process.terminate()


def replace_in_file(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_nginx_serves_the_certificate_and_its_renewals(server, shell, monkeypatch):
    shell.copy_from_project("examples/nginx")
    # A Unix socket path is limited to about 100 bytes, so use a path relative to the working directory.
    monkeypatch.chdir(shell.directory)
    replace_in_file(shell.directory / "nginx.conf", "127.0.0.1:8443", "unix:nginx.sock")
    document = shell.directory / "certs.yaml"
    original_text = document.read_text()

    def run_tool(sans, dry_run):
        document.write_text(original_text)
        replace_in_file(document, "[web.internal]", str(sans))
        command = ["steadycert", "apply", "-f", document, "--detailed-exitcode", *["--dry-run"] * dry_run]
        return shell.run_command(*command, expected_exit_codes=(0, 2)).returncode == 2

    def is_serving_current_certificate():
        with socket.socket(socket.AF_UNIX) as unix_socket:
            unix_socket.connect("nginx.sock")
            tls_context = ssl.create_default_context(cafile="tls/ca.pem")
            with tls_context.wrap_socket(unix_socket, server_hostname="www.internal") as tls_socket:
                return tls_socket.getpeercert(binary_form=True) == server.download(f"{WEB_PATH}/cert.der")

    assert_convergence(server, run_tool, output_directory=shell.directory / "tls")
    with start_process(shell, "nginx", "-p", shell.directory, "-c", "nginx.conf", "-e", "stderr", "-g", "daemon off;"):
        wait_until((shell.directory / "nginx.pid").exists, "nginx has started")
        assert is_serving_current_certificate()
        curl = ["curl", "-fsS", "--unix-socket", "nginx.sock", "--cacert", "tls/ca.pem", "https://web.internal"]
        assert shell.run_command(*curl).stdout == "ok\n"

        replace_in_file(document, "lifetime: 30d", "lifetime: 30s, renew_before: 27s")
        with start_process(shell, "steadycert", "apply", "-f", document, "--watch"):
            wait_until(
                lambda: server.get(f"{WEB_PATH}/history")["items"][0]["reasons"] == ["renewal_due"],
                "the certificate is renewed",
            )
            wait_until(is_serving_current_certificate, "nginx has reloaded")
