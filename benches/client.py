"""An HTTP client for single requests over a persistent connection, and timing helpers."""

import http.client
import json
import socket
import ssl
import statistics
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")

MAX_IDLE_SECONDS = 5
STARTUP_TIMEOUT_SECONDS = 60


class Client:
    def __init__(
        self, url: str, headers: dict[str, str] | None = None, tls_context: ssl.SSLContext | None = None
    ) -> None:
        self.url, self.headers, self.tls_context = url, headers or {}, tls_context
        address = urlsplit(url).netloc
        self.connection = (
            http.client.HTTPSConnection(address, context=tls_context)
            if tls_context
            else http.client.HTTPConnection(address)
        )
        self.last_used_at = 0.0

    def clone(self, bearer_token: str | None = None) -> "Client":
        """Returns a client with a separate connection, authenticated by `bearer_token` if that is set."""
        headers = {"Authorization": f"Bearer {bearer_token}"} if bearer_token else self.headers
        return Client(self.url, headers, self.tls_context)

    def send_request(self, method: str, path: str, body: object = None) -> bytes:
        """Encodes `body` as JSON unless it is bytes. Raises ConnectionError on a status of 300 or above."""
        # Reconnect, because the server may have closed an idle connection.
        if time.monotonic() - self.last_used_at > MAX_IDLE_SECONDS:
            self.connection.close()
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self.connection.request(method, path, data, self.headers)
        response = self.connection.getresponse()
        content, self.last_used_at = response.read(), time.monotonic()
        if response.status >= 300:
            raise ConnectionError(f"{method} {path} returned {response.status}: {content[:500]!r}")
        return content

    def request_json(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.send_request(method, path, body) or "null")

    def put_spec(self, path: str, spec: object) -> Any:
        return self.request_json("PUT", f"/v1/{path}", {"spec": spec})


def measure_ms(operation: Callable[[], object], repeat_count: int = 1) -> float:
    """Returns the median duration of `operation`, in milliseconds."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        operation()
        durations.append((time.perf_counter() - start_time) * 1000)
    return statistics.median(durations)


def retry_until_ready(operation: Callable[[], T]) -> T:
    """Retries `operation` while a server starts. After STARTUP_TIMEOUT_SECONDS its error propagates."""
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            return operation()
        except (OSError, http.client.HTTPException):
            time.sleep(0.1)
    return operation()


def find_free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"
