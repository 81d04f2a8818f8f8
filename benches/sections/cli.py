"""The wall-clock time of CLI commands, from process start to exit."""

import os
import subprocess
from functools import partial

from benchmark import Benchmark
from client import measure_ms
from report import Column, format_ms, print_table
from server import Steadycert, Target

ENTRY_TEMPLATE = """\
  {entry_count}-{index}:
    spec: {{sans: [w{index}.bench.internal]}}
    files:
      key: tls/{entry_count}-{index}.key
      fullchain: tls/{entry_count}-{index}.crt
"""


def run_section(benchmark: Benchmark) -> None:
    print_table("Command", {target.label: measure_target(benchmark, target) for target in benchmark.targets})


def measure_target(benchmark: Benchmark, target: Target) -> Column:
    cells = Column()
    with Steadycert(target) as server:

        def time_command(*arguments: str, repeat_count: int = 1) -> str:
            return format_ms(measure_ms(partial(run_command, server, *arguments), repeat_count))

        for entry_count in (1, benchmark.scale_count(1000), benchmark.scale_count(10_000)):
            entries = (ENTRY_TEMPLATE.format(entry_count=entry_count, index=index) for index in range(entry_count))
            (server.directory / "certs.yaml").write_text(f"x509_certificates:\n{''.join(entries)}")
            cells[f"`apply`, {entry_count:,} new, with key and chain files"] = time_command("apply", "-f", "certs.yaml")
            cells[f"`apply`, {entry_count:,} unchanged, with their files"] = time_command(
                "apply", "-f", "certs.yaml", "--detailed-exitcode", repeat_count=benchmark.round_count
            )
        cells["`list` of all those certificates"] = time_command("list", repeat_count=benchmark.round_count)
        cells["`get`"] = time_command("get", "1-0", repeat_count=benchmark.round_count)
        cells["`revoke`"] = time_command("revoke", "1-0")
    return cells


def run_command(server: Steadycert, *arguments: str) -> None:
    environment = {**os.environ, "STEADYCERT_URL": server.client.url, "STEADYCERT_TOKEN": server.token}
    command = [str(server.binary), *arguments]
    subprocess.run(command, cwd=server.directory, env=environment, check=True, stdout=subprocess.DEVNULL)
