"""CRL, KRL and OCSP performance with 100,000 revoked certificates."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from benchmark import Benchmark
from client import Client, measure_ms
from fixtures import build_ocsp_requests
from load import POOL_ITEM, Job
from peers import Vault
from report import Column, format_mib, format_ms, format_rate, print_table
from server import SSH_PATH, X509_PATH, Steadycert, Target, build_ssh_body, build_x509_body

THREAD_COUNT = 32


def run_section(benchmark: Benchmark) -> None:
    revoked_count, vault_job = benchmark.scale_count(100_000), None
    with ExitStack() as stack:
        if benchmark.include_peers:
            vault = stack.enter_context(Vault())
            serials = [vault.issue_certificate() for _ in range(benchmark.scale_count(1000))]
            vault_job = build_ocsp_job(vault.client, "/v1/pki/ocsp", "/v1/pki/ca/pem", serials)
        columns = {
            target.label: measure_target(benchmark, target, revoked_count, vault_job) for target in benchmark.targets
        }
    print_table(f"With {revoked_count:,} revoked", columns)


def measure_target(benchmark: Benchmark, target: Target, revoked_count: int, vault_job: Job | None) -> Column:
    cells = Column()
    with Steadycert(target) as server:
        client = server.client
        # X.509 is last, because the OCSP measurement uses its serials.
        for list_type, kind, collection_path, build_body, list_path in (
            ("KRL", "ssh", SSH_PATH, build_ssh_body, "/v1/ssh/issuers/user/krl"),
            ("CRL", "x509", X509_PATH, build_x509_body, "/v1/x509/issuers/default/crl"),
        ):
            total_count = revoked_count + benchmark.round_count
            server.create_certificates("revoked-", total_count, build_body, kind)
            paths = [f"{collection_path}/revoked-{index}" for index in range(total_count)]
            serials = revoke_certificates(client, paths[:revoked_count])
            rebuild_durations, download_list = [], partial(client.send_request, "GET", list_path)
            for path in paths[revoked_count:]:
                client.send_request("POST", f"{path}/revoke")
                rebuild_durations.append(measure_ms(download_list))
            cells[f"{list_type}, first download after a revocation"] = format_ms(statistics.median(rebuild_durations))
            cells[f"{list_type}, repeated download"] = format_ms(measure_ms(download_list, 5))

        job = build_ocsp_job(client, "/v1/x509/issuers/default/ocsp", "/v1/x509/issuers/default/chain.pem", serials)
        ocsp_label = "OCSP requests per second, for random revoked serials"
        if vault_job:
            results = benchmark.compare_jobs({"steadycert": job, "Vault": vault_job})
            cells[f"{ocsp_label} (ratio to Vault)"] = format_rate(results["steadycert"].rate, results["Vault"].rate)
        else:
            cells[ocsp_label] = format_rate(benchmark.measure_job(job).rate)
        cells["Peak resident memory"] = format_mib(server.get_peak_rss_mib())
    return cells


def revoke_certificates(client: Client, paths: list[str]) -> list[str]:
    """Returns the revoked serial numbers."""

    def revoke_partition(thread_index: int) -> list[str]:
        thread_client, partition = client.clone(), paths[thread_index::THREAD_COUNT]
        return [thread_client.request_json("POST", f"{path}/revoke")["revoked"][0] for path in partition]

    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        return [serial for serials in executor.map(revoke_partition, range(THREAD_COUNT)) for serial in serials]


def build_ocsp_job(client: Client, responder_path: str, issuer_pem_path: str, serials: list[str]) -> Job:
    requests = build_ocsp_requests(client.send_request("GET", issuer_pem_path).decode(), serials)
    anonymous_client = Client(client.url, {"Content-Type": "application/ocsp-request"})
    return Job(anonymous_client, "POST", responder_path, POOL_ITEM, requests, id_count=len(requests))
