"""Vault and cfssl, configured for the same workloads as steadycert."""

import json

from client import Client, find_free_address, retry_until_ready
from fixtures import generate_self_signed_ca, get_csrs, get_ssh_public_keys
from load import POOL_ITEM, REQUEST_ID, Job, build_json_pool
from process import ServerProcess
from workload import Workload

HOSTNAME = f"w{REQUEST_ID}.bench.internal"


class Vault(ServerProcess):
    """A single node with no audit log, on raft, which is Vault's recommended storage backend."""

    def start(self) -> None:
        address, cluster_address = find_free_address(), find_free_address()
        url = f"http://{address}"
        config = {
            "api_addr": url,
            "cluster_addr": f"https://{cluster_address}",
            "disable_mlock": True,
            "listener": {"tcp": {"address": address, "cluster_address": cluster_address, "tls_disable": True}},
            "storage": {"raft": {"path": str(self.directory), "performance_multiplier": "1"}},
        }
        (self.directory / "config.json").write_text(json.dumps(config))
        self.spawn(["vault", "server", "-config=config.json"])
        retry_until_ready(lambda: Client(url).send_request("GET", "/v1/sys/seal-status"))
        secrets = Client(url).request_json("POST", "/v1/sys/init", {"secret_shares": 1, "secret_threshold": 1})
        Client(url).send_request("POST", "/v1/sys/unseal", {"key": secrets["keys"][0]})
        self.client = Client(url, {"X-Vault-Token": secrets["root_token"]})
        retry_until_ready(lambda: self.client.send_request("POST", "/v1/sys/mounts/ssh", {"type": "ssh"}))
        p256 = {"key_type": "ec", "key_bits": 256}
        for path, body in {
            "ssh/config/ca": {"key_type": "ssh-ed25519"},
            "ssh/roles/any": {"key_type": "ca", "allow_user_certificates": True, "allowed_users": "*"},
            "sys/mounts/pki": {"type": "pki", "config": {"max_lease_ttl": "3650d"}},
            "pki/root/generate/internal": {"common_name": "Bench", "ttl": "3650d", **p256},
            "pki/roles/any": {"allow_any_name": True, "ttl": "90d", **p256},
        }.items():
            self.client.send_request("POST", f"/v1/{path}", body)

    def issue_certificate(self) -> str:
        """Returns the serial number."""
        response = self.client.request_json("POST", "/v1/pki/issue/any", {"common_name": "one.bench.internal"})
        return str(response["data"]["serial_number"])

    def build_job(self, workload: Workload) -> Job:
        if workload is Workload.CSR:
            body = {"common_name": HOSTNAME, "csr": POOL_ITEM}
            return Job(self.client, "POST", "/v1/pki/sign/any", body, build_json_pool(get_csrs()))
        if workload is Workload.KEY:
            return Job(self.client, "POST", "/v1/pki/issue/any", {"common_name": HOSTNAME})
        if workload is Workload.SSH:
            body = {"public_key": POOL_ITEM, "valid_principals": f"u{REQUEST_ID}"}
            return Job(self.client, "POST", "/v1/ssh/sign/any", body, build_json_pool(get_ssh_public_keys()))
        # Vault has no unchanged PUT. The closest equivalent is reading a stored certificate.
        return Job(self.client, "GET", f"/v1/pki/cert/{self.issue_certificate()}")


class Cfssl(ServerProcess):
    """cfssl neither authenticates requests nor stores certificates."""

    SIGN_PATH = "/api/v1/cfssl/sign"

    def start(self) -> None:
        authority = generate_self_signed_ca()
        (self.directory / "ca.pem").write_text(authority.certificate_pem)
        (self.directory / "ca.key").write_text(authority.key_pem)
        address = find_free_address()
        self.spawn(["cfssl", "serve", f"-port={address.split(':')[1]}", "-ca=ca.pem", "-ca-key=ca.key", "-loglevel=4"])
        self.url, body = f"http://{address}", {"certificate_request": get_csrs()[0]}
        retry_until_ready(lambda: Client(self.url).send_request("POST", self.SIGN_PATH, body))

    def build_csr_job(self) -> Job:
        body = {"certificate_request": POOL_ITEM, "hosts": [HOSTNAME]}
        return Job(Client(self.url), "POST", self.SIGN_PATH, body, build_json_pool(get_csrs()))
