"""Tests the `ca` and `crl` files of `steadycert apply` with servers that check every CA in a client's chain."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from conftest import Shell
from convergence import wait_until

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp; fastcgi_temp_path temp; proxy_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
    server {
        listen 127.0.0.1:%d ssl;
        ssl_certificate server.crt; ssl_certificate_key server.key;
        ssl_verify_client on; ssl_verify_depth 2; ssl_client_certificate ca.pem; ssl_crl crl.pem;
        return 200;
    }
}
"""
# PostgreSQL does not run as root.
POSTGRES_USER = "nobody" if os.geteuid() == 0 else None


@pytest.fixture
def shell(server, binary):
    """Unlike pytest's `tmp_path`, this directory is accessible to POSTGRES_USER."""
    with tempfile.TemporaryDirectory() as directory:
        if POSTGRES_USER:
            shutil.chown(directory, POSTGRES_USER)
        yield Shell.for_server(server, binary, Path(directory))


@contextmanager
def start_process(shell, command, is_ready, user=None):
    with subprocess.Popen(command, cwd=shell.directory, user=user) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_ready(), f"{command[0]} has started")
            assert process.poll() is None, f"{command[0]} exited unexpectedly"
            yield
        finally:
            process.terminate()


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def list_nginx_clients(shell, names):
    """Returns the `names` whose certificates nginx accepts."""
    port = find_free_port()
    (shell.directory / "nginx.conf").write_text(NGINX_CONFIG % port)

    def is_accepted(name):
        command = f"curl -fsS --cacert ca.pem --cert {name}.crt --key {name}.key https://127.0.0.1:{port}"
        return shell.run_command(*command.split(), expected_exit_codes=(0, 22)).returncode == 0

    command = ["nginx", "-p", shell.directory, "-c", "nginx.conf", "-e", "stderr"]
    with start_process(shell, command, (shell.directory / "nginx.pid").exists):
        return [name for name in names if is_accepted(name)]


def list_postgres_clients(shell, names):
    """Returns the `names` whose certificates PostgreSQL accepts."""
    directory, port = shell.directory, find_free_port()
    programs = Path(shutil.which("initdb")).resolve().parent
    if not (directory / "data").exists():
        initdb = [programs / "initdb", "--pgdata=data", "--username=test", "--locale=C", "--no-sync", "--auth=trust"]
        subprocess.run(initdb, cwd=directory, user=POSTGRES_USER, check=True)
        (directory / "data/pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 trust clientcert=verify-ca\n")
    if POSTGRES_USER:
        shutil.chown(directory / "server.key", POSTGRES_USER)
    options = f"-D data -h 127.0.0.1 -p {port} -k {directory} -F --ssl=on --ssl_cert_file=../server.crt "
    options += "--ssl_key_file=../server.key --ssl_ca_file=../ca.pem --ssl_crl_file=../crl.pem"
    connection = f"host=127.0.0.1 port={port} user=test dbname=postgres sslmode=verify-full sslrootcert=ca.pem"

    def is_ready():
        return (
            shell.run_command(programs / "pg_isready", "-d", connection, expected_exit_codes=(0, 1, 2)).returncode == 0
        )

    def is_accepted(name):
        command = [programs / "psql", "-Xc", "select 1", f"{connection} sslcert={name}.crt sslkey={name}.key"]
        return shell.run_command(*command, expected_exit_codes=(0, 2)).returncode == 0

    with start_process(shell, [programs / "postgres", *options.split()], is_ready, POSTGRES_USER):
        return [name for name in names if is_accepted(name)]


@pytest.mark.parametrize("list_accepted_clients", [list_nginx_clients, list_postgres_clients])
def test_only_revoked_clients_are_rejected_across_rotations(server, shell, list_accepted_clients):
    def apply_certificate(name, files=None):
        spec = {"sans": ["127.0.0.1"], "usages": ["server_auth", "client_auth"]}
        entry = {"spec": spec, "files": {"key": f"{name}.key", "fullchain": f"{name}.crt"} | (files or {})}
        (shell.directory / "certs.json").write_text(json.dumps({"x509_certificates": {name: entry}}))
        shell.run_command("steadycert", "apply", "-f", "certs.json")

    def add_clients(prefix):
        apply_certificate(f"{prefix}-good")
        apply_certificate(f"{prefix}-revoked")
        shell.run_command("steadycert", "revoke", f"{prefix}-revoked")
        names.extend([f"{prefix}-good", f"{prefix}-revoked"])

    def assert_verification():
        apply_certificate("server", {"ca": "ca.pem", "crl": "crl.pem"})
        assert list_accepted_clients(shell, names) == [name for name in names if name.endswith("-good")]

    def rotate_issuer(name, activate_after):
        path = f"/v1/x509/issuers/{name}"
        server.put(path, {"spec": server.get(path)["spec"] | {"key_version": 2, "activate_after": activate_after}})

    names = []
    add_clients("first")
    assert_verification()
    rotate_issuer("root", "7d")
    assert_verification()
    # The first clients keep their chain to the old root.
    rotate_issuer("root", "0s")
    rotate_issuer("default", "0s")
    add_clients("second")
    assert_verification()
