"""Prints the tables of docs/performance.md. Start it with benches/run, which installs the tools."""

import argparse
from pathlib import Path

from benchmark import Benchmark
from sections import access, cli, interference, operations, rates, revocation, scale
from server import Target

SECTIONS = {
    section.__name__.removeprefix("sections."): section
    for section in (rates, access, scale, revocation, interference, operations, cli)
}
DATABASES = ["SQLite", "Postgres"]


def parse_arguments() -> argparse.Namespace:
    # benches/run looks for `--no-peers` by its full name, so abbreviations are disabled.
    parser = argparse.ArgumentParser(
        prog="benches/run",
        description="Benchmarks steadycert against Vault, cfssl or another steadycert binary.",
        epilog="Relative paths start at the repository root. Set STEADYCERT_BINARY to skip the release build.",
        allow_abbrev=False,
    )
    add_argument = parser.add_argument
    add_argument("sections", nargs="*", metavar="SECTION", help=f"default: {' '.join(SECTIONS)}")
    add_argument("--baseline", type=Path, metavar="PATH", help="also measure this steadycert binary, for comparison")
    add_argument("--no-peers", action="store_true", help="do not install or measure Vault and cfssl")
    add_argument("--database", choices=DATABASES, help="default: both")
    add_argument("--seconds", type=int, default=3, help="duration of each wrk run (default: 3)")
    add_argument("--runs", type=int, default=3, help="runs per measurement; the median is reported (default: 3)")
    add_argument("--shrink", type=int, default=1, metavar="N", help="divide the number of stored certificates by N")
    add_argument("--chart", type=Path, metavar="FILE", help="write an SVG chart of the rates to FILE")
    add_argument("--binary", type=Path, required=True, help=argparse.SUPPRESS)
    add_argument("--postgres", required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown_sections := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section {', '.join(unknown_sections)}; expected one of {', '.join(SECTIONS)}")
    if arguments.baseline and not arguments.baseline.is_file():
        parser.error(f"--baseline {arguments.baseline.resolve()} is not a file")
    return arguments


def build_targets(arguments: argparse.Namespace) -> list[Target]:
    targets = []
    for database in [arguments.database] if arguments.database else DATABASES:
        postgres_url = arguments.postgres if database == "Postgres" else None
        if arguments.baseline:
            baseline = Target(f"{database}, baseline", arguments.baseline.resolve(), postgres_url)
            targets += [Target(database, arguments.binary.resolve(), postgres_url, baseline.label), baseline]
        else:
            targets.append(Target(database, arguments.binary.resolve(), postgres_url))
    return targets


def main() -> None:
    arguments = parse_arguments()
    benchmark = Benchmark(
        targets=build_targets(arguments),
        include_peers=not arguments.no_peers,
        duration_seconds=arguments.seconds,
        round_count=arguments.runs,
        shrink_factor=arguments.shrink,
        chart_path=arguments.chart,
    )
    for name in arguments.sections or SECTIONS:
        SECTIONS[name].run_section(benchmark)


if __name__ == "__main__":
    main()
