"""`/metrics`, `/healthz` and `/readyz` on one port."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Protocol

from prometheus_client import CONTENT_TYPE_LATEST

from selid import metrics
from selid.errors import SelidError

_STALLED_SECONDS = 600


class Stepping(Protocol):
    last_step: float | None  # on the monotonic clock; None until the state has been read


@contextmanager
def serving_metrics(
    host: str, port: int, names: Sequence[str], running: Mapping[str, Stepping]
) -> Iterator[None]:
    """`running` gains each of `names` once it has started."""

    def step_ages() -> dict[str, float]:
        steps = {name: service.last_step for name, service in list(running.items())}
        return {name: time.monotonic() - step for name, step in steps.items() if step is not None}

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            ages = step_ages()
            healthy = all(age < _STALLED_SECONDS for age in ages.values())
            checks = {"/healthz": healthy, "/readyz": healthy and len(ages) == len(names)}
            path = self.path.partition("?")[0]
            if path == "/metrics":
                for name, age in ages.items():
                    metrics.STEP_AGE.labels(name).set(age)
                self._reply(HTTPStatus.OK, metrics.exposition(names), CONTENT_TYPE_LATEST)
            elif path not in checks:
                self._reply(HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n")
            elif checks[path]:
                self._reply(HTTPStatus.OK, b"ok\n")
            else:
                self._reply(HTTPStatus.SERVICE_UNAVAILABLE, b"starting\n" if healthy else b"stalled\n")

        def _reply(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Scrapes are not news."""

    for name in names:
        metrics.READY.labels(name)  # 0 until its first step
    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise SelidError(
            f"cannot serve metrics on {host}:{port}: {error.strerror}; "
            "choose another --metrics-port, or 0 for none"
        ) from None
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
