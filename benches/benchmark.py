"""The settings of a benchmark run, and the measurement loop that the sections share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from load import DEFAULT_CONNECTION_COUNT, Job, LoadResult, run_load, select_median
from server import Target


@dataclass(frozen=True)
class Benchmark:
    targets: Sequence[Target]
    include_peers: bool
    duration_seconds: int
    round_count: int
    shrink_factor: int
    chart_path: Path | None

    def scale_count(self, count: int) -> int:
        """Returns `count` divided by `--shrink`, and at least 1."""
        return max(count // self.shrink_factor, 1)

    def measure_job(self, job: Job) -> LoadResult:
        return select_median([run_load(job, self.duration_seconds) for _ in range(self.round_count)])

    def compare_jobs(
        self, jobs: Mapping[str, Job], connection_count: int = DEFAULT_CONNECTION_COUNT
    ) -> dict[str, LoadResult]:
        """Returns the median result of each job, by label.

        Every round runs each job once, so that CPU speed drift and database growth affect all jobs equally. Odd rounds
        run in reverse order, so that no job always follows the same job's background writes.
        """
        duration_seconds = self.duration_seconds if connection_count > 1 else 1
        results: dict[str, list[LoadResult]] = {label: [] for label in jobs}
        for round_index in range(self.round_count):
            for label in reversed(results) if round_index % 2 else results:
                results[label].append(run_load(jobs[label], duration_seconds, connection_count))
        return {label: select_median(results[label]) for label in jobs}
