"""nginx and Apache check client certificates with the OCSP URL that a TLS server puts in them."""

import json
import socket
import subprocess
from contextlib import contextmanager

import pytest
from conftest import Shell, start_server
from convergence import wait_until

NGINX_CONFIG = """
daemon off; master_process off; pid web.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate web.pem; ssl_certificate_key web.pem;
        ssl_client_certificate ca.pem; ssl_verify_client on; ssl_verify_depth 2; ssl_ocsp on;
        return 204;
    }}
}}
"""
APACHE_CONFIG = """
LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule alias_module /usr/lib/apache2/modules/mod_alias.so
LoadModule ssl_module /usr/lib/apache2/modules/mod_ssl.so
ServerName localhost
Listen 127.0.0.1:{port}
PidFile web.pid
ErrorLog "|/bin/cat"
SSLEngine on
SSLCertificateFile web.pem
SSLCACertificateFile ca.pem
SSLVerifyClient require
SSLVerifyDepth 2
SSLOCSPEnable on
Redirect 204 /
"""
WEB_SERVERS = {
    "nginx": (NGINX_CONFIG, ["nginx", "-e", "stderr", "-c", "web.conf", "-p"]),
    "apache": (APACHE_CONFIG, ["apache2", "-X", "-f", "web.conf", "-d"]),
}


@contextmanager
def reserve_port():
    """A bound socket that does not listen keeps the port from other tests, and lets a server bind it."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        yield reservation.getsockname()[1]


@pytest.mark.parametrize("web_server", WEB_SERVERS)
def test_only_the_revoked_client_is_rejected(binary, tmp_path, web_server):
    with reserve_port() as ca_port, reserve_port() as web_port:
        address = f"127.0.0.1:{ca_port}"
        flags = ["--tls", "on", "--public-url", f"https://{address}"]
        with start_server(binary, tmp_path / "data", flags, address) as server:
            shell = Shell.for_server(server, binary, tmp_path)
            curl = ["curl", "-sS", "--cacert", "ca.pem"]
            (tmp_path / "ca.pem").write_text((server.data_dir / "ca.pem").read_text())

            def send_request(method, path, *options):
                url = f"{server.url}/v1/x509/certificates/{path}"
                shell.run_command(*curl, "-fX", method, "--oauth2-bearer", server.token, url, *options)

            for name in ["web", "good", "revoked"]:
                send_request("PUT", name, "-d", json.dumps({"spec": {"sans": ["127.0.0.1"]}}))
                send_request("GET", f"{name}/bundle.pem", "-o", f"{name}.pem")
            send_request("POST", "revoked/revoke", "-d", "{}")

            def get_status(client):
                options = ["--cert", f"{client}.pem", "-o", "body", "-w", "%{http_code}"]
                url = f"https://127.0.0.1:{web_port}"
                return shell.run_command(*curl, *options, url, expected_exit_codes=(0, 35, 55, 56)).stdout

            config, command = WEB_SERVERS[web_server]
            (tmp_path / "web.conf").write_text(config.format(port=web_port))
            with subprocess.Popen([*command, tmp_path], start_new_session=True) as process:
                try:
                    wait_until((tmp_path / "web.pid").exists, f"{web_server} has started")
                    assert get_status("good") == "204"
                    assert get_status("revoked") == {"nginx": "400", "apache": "000"}[web_server]
                finally:
                    process.kill()
