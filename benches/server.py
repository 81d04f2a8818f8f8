"""Runs steadycert with its default settings on a new database."""

import ssl
import subprocess
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from client import Client
from fixtures import get_csrs, get_ssh_public_keys
from load import POOL_ITEM, REQUEST_ID, Job, build_json_pool
from process import ServerProcess
from workload import Workload

X509_PATH = "/v1/x509/certificates"
SSH_PATH = "/v1/ssh/certificates"
APPLY_BATCH_SIZE = 500

Body = dict[str, object]

TEAM_GRANT: Body = {"policies": ["team"], "names": ["host-*", "new-*"], "actions": ["read", "write"]}


def build_x509_body(host_id: object, **spec_fields: object) -> Body:
    return {"spec": {"sans": [f"w{host_id}.bench.internal"], **spec_fields}}


def build_ssh_body(user_id: object, **spec_fields: object) -> Body:
    return {"spec": {"type": "user", "principals": [f"u{user_id}"], **spec_fields}}


@dataclass(frozen=True)
class Target:
    """A binary and a database backend to measure. Each target is one column of a table."""

    label: str
    binary: Path
    postgres_url: str | None
    """A Postgres server on which to create a database, or None for SQLite."""
    baseline_label: str | None = None
    """The label of the target that runs the `--baseline` binary on the same backend."""


class Steadycert(ServerProcess):
    def __init__(self, target: Target, *flags: str) -> None:
        super().__init__()
        self.binary, self.postgres_url = target.binary, target.postgres_url
        self.database_name = f"bench_{uuid.uuid4().hex}"
        self.flags = ["--listen=127.0.0.1:0", f"--data-dir={self.directory}", *flags]
        if self.postgres_url:
            self.execute_sql(f"CREATE DATABASE {self.database_name}")
            key_path = self.directory / "master.key"
            subprocess.run([self.binary, "master-key", "new", key_path], check=True, capture_output=True)
            database_url = urlsplit(self.postgres_url)._replace(path=self.database_name).geturl()
            self.flags.append(f"--database-url={database_url}")

    def start(self) -> None:
        """Returns once `/readyz` succeeds."""
        banner = self.spawn([self.binary, "serve", *self.flags], subprocess.PIPE).stdout
        assert banner
        url = banner.readline().split()[-1]
        self.token = (self.directory / "admin.token").read_text().strip()
        tls_context = ssl.create_default_context(cafile=self.directory / "ca.pem") if url.startswith("https") else None
        self.client = Client(url, {"Authorization": f"Bearer {self.token}"}, tls_context)
        self.client.send_request("GET", "/readyz")

    def close(self) -> None:
        super().close()
        if self.postgres_url:
            self.execute_sql(f"DROP DATABASE {self.database_name} WITH (FORCE)")

    def execute_sql(self, statement: str) -> str:
        assert self.postgres_url
        return subprocess.check_output(["psql", "-XAtq", "-c", statement, self.postgres_url], text=True)

    def get_disk_usage_bytes(self) -> int:
        if self.postgres_url:
            return int(self.execute_sql(f"SELECT pg_database_size('{self.database_name}')"))
        return sum(file.stat().st_size for file in self.directory.iterdir())

    def create_certificates(
        self, prefix: str, count: int, build_body: Callable[[int], Body] = build_x509_body, kind: str = "x509"
    ) -> None:
        """Stores `count` certificates, named `{prefix}{index}`."""

        def apply_batch(first_index: int) -> None:
            indexes = range(first_index, min(first_index + APPLY_BATCH_SIZE, count))
            entries = {f"{prefix}{index}": build_body(index) for index in indexes}
            self.client.clone().send_request("POST", "/v1/apply", {f"{kind}_certificates": entries})

        with ThreadPoolExecutor(3) as executor:
            list(executor.map(apply_batch, range(0, count, APPLY_BATCH_SIZE)))

    def prepare_workload(self, workload: Workload, name_count: int, **spec_fields: object) -> None:
        """Stores the certificates that an unchanged-PUT workload requests. Other workloads need none."""
        if workload is Workload.UNCHANGED:
            self.create_certificates("host-", name_count, lambda index: build_x509_body(index, **spec_fields))
        elif workload is Workload.UNCHANGED_CSR:
            csrs = get_csrs()
            self.create_certificates(
                "csr-", name_count, lambda index: build_x509_body(index, csr=csrs[index % len(csrs)], **spec_fields)
            )

    def build_job(self, workload: Workload, name_count: int = 0, **spec_fields: object) -> Job:
        """Unchanged PUTs set `reissue=fail`, so that an unexpected reissue fails the benchmark."""
        if workload is Workload.SSH:
            body = build_ssh_body(REQUEST_ID, public_key=POOL_ITEM, **spec_fields)
            return Job(self.client, "PUT", f"{SSH_PATH}/new-{REQUEST_ID}", body, build_json_pool(get_ssh_public_keys()))
        if workload in (Workload.CSR, Workload.UNCHANGED_CSR):
            prefix, pool = "csr-", build_json_pool(get_csrs())
            body = build_x509_body(REQUEST_ID, csr=POOL_ITEM, **spec_fields)
        else:
            prefix, pool = "host-", []
            body = build_x509_body(REQUEST_ID, **spec_fields)
        if workload in (Workload.CSR, Workload.KEY):
            return Job(self.client, "PUT", f"{X509_PATH}/new-{REQUEST_ID}", body, pool)
        return Job(self.client, "PUT", f"{X509_PATH}/{prefix}{REQUEST_ID}?reissue=fail", body, pool, name_count)

    def create_scoped_client(self) -> Client:
        """Creates the policy `team` and a token with TEAM_GRANT, and returns a client that uses the token."""
        x509_rules = {"issuers": ["default"], "sans": ["*.bench.internal"], "max_lifetime": "90d"}
        self.client.put_spec("policies/team", {"x509": x509_rules, "ssh": {"types": ["user"], "principals": ["*"]}})
        return self.client.clone(self.client.put_spec("tokens/team", TEAM_GRANT)["secret"])
