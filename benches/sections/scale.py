"""Rates, list latency, start-up time, memory and disk usage with 1,000,000 certificates, compared with 10,000."""

import sys
from dataclasses import replace
from functools import partial

from benchmark import Benchmark
from client import Client, measure_ms
from load import LoadResult, run_load, select_median
from report import Column, format_mib, format_ms, print_table
from server import X509_PATH, Body, Steadycert, Target, build_x509_body
from workload import ISSUANCE_WORKLOADS, Workload

SMALL_COUNT = 10_000
LARGE_COUNT = 1_000_000
LIST_FILTERS = [
    "",
    "expires_within=2d",
    "expires_within=100d",
    *(f"state={state}" for state in ("valid", "renewal_due", "expired", "revoked")),
    "issuer=default",
    "issuer=root",
    "label=rack=7",
    "label=rack=7&label=zone=0&state=valid&issuer=default",
    "label=rack=7&label=zone=none",
    "label=rack=7&expires_within=2d",
    "san=w5000.bench.internal",
    "name_prefix=host-5",
]


def run_section(benchmark: Benchmark) -> None:
    columns = {target.label: measure_target(benchmark, target) for target in benchmark.targets}
    print_table(f"With {benchmark.scale_count(LARGE_COUNT):,} stored", columns)


def measure_target(benchmark: Benchmark, target: Target) -> Column:
    large_count, cells = benchmark.scale_count(LARGE_COUNT), Column()
    with Steadycert(target) as server:
        scoped_client = server.create_scoped_client()
        server.prepare_workload(Workload.UNCHANGED, large_count)
        bytes_per_certificate = server.get_disk_usage_bytes() / large_count
        cells["Bytes on disk per certificate, with key, history and event"] = f"{bytes_per_certificate:,.0f}"

        measure_rate = partial(measure_relative_rate, benchmark, target, server)
        unit = f"per second (relative to {benchmark.scale_count(SMALL_COUNT):,} stored)"
        cells[f"Unchanged PUT, first reads: {unit}"] = measure_rate(Workload.UNCHANGED)
        # Rows that were written but never read may have been evicted from the page cache, so read each name once.
        server.prepare_workload(Workload.UNCHANGED, large_count)
        for workload in (Workload.UNCHANGED, *ISSUANCE_WORKLOADS):
            cells[f"{workload.value}: {unit}"] = measure_rate(workload)
        cells[f"{Workload.KEY.value}, names in random order: {unit}"] = measure_rate(Workload.KEY, random_order=True)

        server.create_certificates("host-labelled-", large_count // 10, build_labelled_body)
        for caller, client in {"admin": server.client, "scoped token": scoped_client}.items():
            for limit in (100, 1000):
                cells[f"Slowest list page of {limit:,}, {caller}"] = format_ms(measure_slowest_page_ms(client, limit))
        get_summary = partial(server.client.send_request, "GET", "/v1/x509/summary")
        cells["Summary counts for the inventory chart"] = format_ms(measure_ms(get_summary))
        cells["Peak resident memory"] = format_mib(server.get_peak_rss_mib())
        server.stop()
        cells["Start-up time until ready"] = format_ms(measure_ms(server.start))
    return cells


def measure_relative_rate(
    benchmark: Benchmark, target: Target, large_server: Steadycert, workload: Workload, *, random_order: bool = False
) -> str:
    """Alternates between `large_server` and a small database, which is new in each round because issuance grows it."""

    def measure_server(server: Steadycert, name_count: int) -> LoadResult:
        job = replace(server.build_job(workload, name_count), random_order=random_order)
        return run_load(job, benchmark.duration_seconds)

    small_count, large_count = benchmark.scale_count(SMALL_COUNT), benchmark.scale_count(LARGE_COUNT)
    small_results, large_results = [], []
    for _ in range(benchmark.round_count):
        with Steadycert(target) as small_server:
            small_server.prepare_workload(Workload.UNCHANGED, small_count)
            small_results.append(measure_server(small_server, small_count))
        large_results.append(measure_server(large_server, large_count))
    rate = select_median(large_results).rate
    return f"{rate:,.0f} ({rate / select_median(small_results).rate:.0%})"


def build_labelled_body(index: int) -> Body:
    """Every second certificate has the scoped token's policy, and 1 in 97 expires within a day."""
    policy = {"policy": "team"} if index % 2 else {}
    body = build_x509_body(index, lifetime="1d" if index % 97 == 0 else "90d", **policy)
    return {**body, "labels": {"rack": str(index % 10), "zone": str(index % 3)}}


def measure_slowest_page_ms(client: Client, limit: int) -> float:
    """Returns the highest latency among the first three pages of each of LIST_FILTERS."""
    max_duration_ms, slowest_filter = 0.0, ""
    for query in LIST_FILTERS:
        path = first_page_path = f"{X509_PATH}?limit={limit}&{query}".rstrip("&")
        for _ in range(3):
            duration_ms = measure_ms(partial(client.send_request, "GET", path), 3)
            if duration_ms > max_duration_ms:
                max_duration_ms, slowest_filter = duration_ms, query
            if not (cursor := client.request_json("GET", path)["next"]):
                break
            path = f"{first_page_path}&after={cursor}"
    print(f"The slowest page with limit={limit} had the filter ?{slowest_filter}", file=sys.stderr)
    return max_duration_ms
