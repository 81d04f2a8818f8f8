"""Generates load with wrk, in the same way for every server."""

import json
import re
import subprocess
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from client import Client

DEFAULT_CONNECTION_COUNT = 64

REQUEST_ID = "<request_id>"
"""A placeholder in a path or body, for a value that varies between requests. See `Job.id_count`."""
POOL_ITEM = "<pool_item>"
"""A placeholder in a path or body, for the entry of `Job.pool` that corresponds to the request's ID."""

LUA_PRELUDE = """
local pool, index = {}, 0

function init(arguments)
  math.randomseed(os.time())
  local file = io.open(arguments[1], "rb")
  for length in function() return file:read(8) end do pool[#pool + 1] = file:read(tonumber(length)) end
end

function done(summary, latency)
  local error_count = 0
  for _, count in pairs(summary.errors) do error_count = error_count + count end
  print(string.format('{"response_count": %d, "error_count": %d, "seconds": %f, "p50": %d, "p99": %d}',
    summary.requests, error_count, summary.duration / 1e6, latency:percentile(50), latency:percentile(99)))
end
"""


@dataclass(frozen=True)
class Job:
    """A request template for wrk."""

    client: Client
    method: str
    path: str
    body: object = None
    pool: Sequence[bytes] = ()
    id_count: int = 0
    """If positive, request IDs are random integers below this. If 0, each ID is unique and has a rising counter."""
    random_order: bool = False
    """Gives unique IDs a random prefix, which is the worst case for index inserts."""


@dataclass(frozen=True, order=True)
class LoadResult:
    rate: float
    p50_ms: float
    p99_ms: float


def select_median(results: Sequence[LoadResult]) -> LoadResult:
    """Returns the result with the median rate."""
    return sorted(results)[len(results) // 2]


def run_load(job: Job, duration_seconds: int, connection_count: int = DEFAULT_CONNECTION_COUNT) -> LoadResult:
    """Raises RuntimeError if any request fails, or if none completes."""
    with tempfile.TemporaryDirectory() as directory:
        script_path, pool_path = Path(directory, "job.lua"), Path(directory, "pool")
        pool_path.write_bytes(b"".join(b"%08d%s" % (len(item), item) for item in job.pool))
        script_path.write_text(LUA_PRELUDE + render_request_function(job))
        flags = ["--threads=1", f"--connections={connection_count}", f"--duration={duration_seconds}s", "--timeout=60s"]
        command = ["wrk", *flags, f"--script={script_path}", job.client.url, "--", str(pool_path)]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    summary = json.loads(output.splitlines()[-1])
    if summary["error_count"] or not summary["response_count"]:
        raise RuntimeError(f"{job.method} {job.path} had errors or no responses: {summary}")
    return LoadResult(summary["response_count"] / summary["seconds"], summary["p50"] / 1000, summary["p99"] / 1000)


def render_request_function(job: Job) -> str:
    """Returns wrk's Lua `request` function. It only concatenates strings, because wrk shares CPUs with the server."""
    body = job.body if isinstance(job.body, str) else "" if job.body is None else json.dumps(job.body)
    headers = {"Host": "127.0.0.1", "Content-Type": "application/json", **job.client.headers}
    head = f"{job.method} {job.path} HTTP/1.1\r\n" + "".join(f"{key}: {value}\r\n" for key, value in headers.items())
    run_id = uuid.uuid4().hex[:8]
    if job.id_count:
        request_id = "index"
    elif job.random_order:
        request_id = f'string.format("%08x{run_id}%x", math.random(2 ^ 31), index)'
    else:
        request_id = f'"{run_id}-" .. index'
    return f"""
function request()
  index = {f"math.random({job.id_count}) - 1" if job.id_count else "index + 1"}
  local request_id = {request_id}
  local body = {render_lua_expression(body)}
  return {render_lua_expression(head)} .. "Content-Length: " .. #body .. "\\r\\n\\r\\n" .. body
end
"""


def render_lua_expression(template: str) -> str:
    """Returns a Lua expression that evaluates to `template` with its placeholders substituted."""
    variables = {REQUEST_ID: "request_id", POOL_ITEM: "pool[index % #pool + 1]"}
    parts = re.split(f"({REQUEST_ID}|{POOL_ITEM})", template)
    return " .. ".join(variables.get(part, json.dumps(part)) for part in parts)


def build_json_pool(items: Sequence[str]) -> list[bytes]:
    """Escapes each item for substitution inside a JSON string."""
    return [json.dumps(item)[1:-1].encode() for item in items]
