"""Runs a server process in a temporary directory."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

Self = TypeVar("Self", bound="ServerProcess")


class ServerProcess:
    """A context manager: entering starts the process, and exiting stops it and removes its directory."""

    child: subprocess.Popen[str] | None = None

    def __init__(self) -> None:
        self.temporary_directory = tempfile.TemporaryDirectory(prefix="steadycert-bench.")
        self.directory = Path(self.temporary_directory.name)

    def spawn(self, command: Sequence[str | Path], stdout: int = subprocess.DEVNULL) -> subprocess.Popen[str]:
        self.child = subprocess.Popen(command, cwd=self.directory, stdout=stdout, stderr=subprocess.DEVNULL, text=True)
        return self.child

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        if self.child:
            self.child.terminate()
            self.child.communicate()
            self.child = None

    def close(self) -> None:
        self.stop()
        self.temporary_directory.cleanup()

    def get_peak_rss_mib(self) -> float:
        """Returns the peak resident set size."""
        assert self.child
        status = dict(line.split(":", 1) for line in Path(f"/proc/{self.child.pid}/status").read_text().splitlines())
        return int(status["VmHWM"].split()[0]) / 1024

    def __enter__(self: Self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
