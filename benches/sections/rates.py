"""Throughput, latency and memory, compared with Vault, cfssl and the `--baseline` binary."""

from contextlib import ExitStack
from dataclasses import dataclass, field

from benchmark import Benchmark
from chart import render_chart
from load import LoadResult
from peers import Cfssl, Vault
from process import ServerProcess
from report import Column, format_mib, format_ms, format_rate, print_table
from server import Steadycert
from workload import ISSUANCE_WORKLOADS, Workload


@dataclass
class ServerResults:
    concurrent: dict[Workload, LoadResult] = field(default_factory=dict)
    single_connection: dict[Workload, LoadResult] = field(default_factory=dict)
    peak_rss_mib: float = 0


def run_section(benchmark: Benchmark) -> None:
    results = measure_servers(benchmark)
    if benchmark.include_peers:
        print_rates("Requests per second (ratio to Vault)", results, dict.fromkeys(results.keys() - {"Vault"}, "Vault"))
    baseline_labels = {target.label: target.baseline_label for target in benchmark.targets if target.baseline_label}
    if baseline_labels:
        print_rates("Requests per second (ratio to baseline)", results, baseline_labels)
    elif not benchmark.include_peers:
        print_rates("Requests per second", results, {})
    print_table("Latency and memory", {label: format_latency_and_memory(result) for label, result in results.items()})
    if benchmark.chart_path:
        benchmark.chart_path.write_text(render_rate_chart(benchmark, results))


def measure_servers(benchmark: Benchmark) -> dict[str, ServerResults]:
    name_count = benchmark.scale_count(100_000)
    with ExitStack() as stack:
        servers = {target.label: stack.enter_context(Steadycert(target)) for target in benchmark.targets}
        processes: dict[str, ServerProcess] = {**servers}
        if benchmark.include_peers:
            vault, cfssl = stack.enter_context(Vault()), stack.enter_context(Cfssl())
            processes |= {"Vault": vault, "cfssl": cfssl}
        results = {label: ServerResults() for label in processes}
        for workload in Workload:
            for server in servers.values():
                server.prepare_workload(workload, name_count)
            jobs = {label: server.build_job(workload, name_count) for label, server in servers.items()}
            if benchmark.include_peers:
                jobs["Vault"] = vault.build_job(workload)
                if workload is Workload.CSR:
                    jobs["cfssl"] = cfssl.build_csr_job()
            for label, result in benchmark.compare_jobs(jobs).items():
                results[label].concurrent[workload] = result
            if workload in ISSUANCE_WORKLOADS:
                jobs.pop("cfssl", None)
                for label, result in benchmark.compare_jobs(jobs, connection_count=1).items():
                    results[label].single_connection[workload] = result
        for label, process in processes.items():
            results[label].peak_rss_mib = process.get_peak_rss_mib()
    return results


def print_rates(title: str, results: dict[str, ServerResults], reference_labels: dict[str, str]) -> None:
    """`reference_labels` maps a server's label to the label of the server that its ratios are relative to."""
    columns = {label: Column() for label in results}
    for label, cells in columns.items():
        reference = results[reference_labels[label]] if label in reference_labels else None
        for workload, result in results[label].concurrent.items():
            cells[workload.value] = format_rate(result.rate, reference.concurrent[workload].rate if reference else None)
    print_table(title, columns)


def format_latency_and_memory(results: ServerResults) -> Column:
    cells = Column()
    for workload, result in results.concurrent.items():
        cells[f"{workload.value}, p99 under load"] = format_ms(result.p99_ms)
    for workload, result in results.single_connection.items():
        cells[f"{workload.value}, one connection"] = format_ms(result.p50_ms)
    cells["Peak resident memory"] = format_mib(results.peak_rss_mib)
    return cells


def render_rate_chart(benchmark: Benchmark, results: dict[str, ServerResults]) -> str:
    bar_labels = {target.label: f"steadycert on {target.label}" for target in benchmark.targets}
    groups: dict[str, dict[str, float]] = {workload.value: {} for workload in Workload}
    for label, server_results in results.items():
        for workload, result in server_results.concurrent.items():
            groups[workload.value][bar_labels.get(label, label)] = result.rate
    return render_chart("Requests per second", groups)
