"""The latency of unchanged PUTs during bulk renewal and RSA key generation."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmark import Benchmark
from client import Client
from load import run_load
from report import Column, format_mib, format_ms, print_table
from server import Steadycert, Target, build_x509_body
from workload import Workload

ISSUER_PATH = "/v1/x509/issuers/fleet"


def run_section(benchmark: Benchmark) -> None:
    columns = {target.label: measure_target(benchmark, target) for target in benchmark.targets}
    print_table("Unchanged PUTs under load", columns)


def measure_target(benchmark: Benchmark, target: Target) -> Column:
    name_count, renewal_count, cells = benchmark.scale_count(20_000), benchmark.scale_count(100_000), Column()
    with Steadycert(target) as server:
        server.prepare_workload(Workload.UNCHANGED, name_count)
        unchanged_job, client = server.build_job(Workload.UNCHANGED, name_count), server.client
        issuer_spec = {"parent": "root", "subject": {"CN": "Fleet"}}
        client.send_request("PUT", ISSUER_PATH, {"spec": issuer_spec})
        server.create_certificates(
            "fleet-", renewal_count, lambda index: build_x509_body(index, issuer="fleet", auto_renew=True)
        )

        client.send_request("PUT", ISSUER_PATH, {"spec": {**issuer_spec, "key_version": 2}})
        start_time, max_p99_ms = time.monotonic(), 0.0
        # Renewal is complete when every name has a live certificate under both the old key and the new key.
        while count_live_certificates(client) < 2 * renewal_count:
            max_p99_ms = max(max_p99_ms, run_load(unchanged_job, benchmark.duration_seconds).p99_ms)
        cells[f"Worst p99 while {renewal_count:,} certificates renew after a rotation"] = format_ms(max_p99_ms)
        cells["Duration of that renewal"] = f"{time.monotonic() - start_time:.0f} s"

        rsa_job = server.build_job(Workload.KEY, key={"algorithm": "rsa-4096"})
        with ThreadPoolExecutor(1) as executor:
            duration_seconds = max(benchmark.duration_seconds * benchmark.round_count, 5)
            rsa_load = executor.submit(run_load, rsa_job, duration_seconds, connection_count=16)
            cells["p99 while 16 clients request RSA-4096 keys"] = format_ms(benchmark.measure_job(unchanged_job).p99_ms)
            rsa_load.result()
        cells["Peak resident memory"] = format_mib(server.get_peak_rss_mib())
    return cells


def count_live_certificates(client: Client) -> int:
    return sum(key["live_certificates"] for key in client.request_json("GET", ISSUER_PATH)["status"]["keys"])
