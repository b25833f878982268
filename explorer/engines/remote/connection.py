"""JSON calls to one server: kept open, bounded in number and time, and never redirected."""

import json
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import urllib3
from pydantic import TypeAdapter
from pydantic_core import from_json

from explorer.core.errors import ExplorerError, one_line
from explorer.core.tokens import without_surrogates
from explorer.engines.engine import ServerRefused, ServerUnavailable
from explorer.runtime import policy, progress

Value = TypeVar("Value")
KEY_VARIABLE = "EXPLORER_SERVER_KEY"
CALLS_IN_FLIGHT = 4
# After a timeout, calls fail at once for this long, so that a data set does not wait for each row.
REST_SECONDS = 3
_validator: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Answer(NamedTuple):
    content: Any
    source: str

    def get(self, shape: type[Value], *path: str, default: Value | None = None) -> Value:
        """The value at this path of keys, validated as that type."""
        try:
            value = self.content
            for key in path:
                value = value.get(key)
                if value is None and default is not None:
                    return default
            checked: Value = _validator(shape).validate_python(value, strict=True)
        except (AttributeError, ValueError):
            raise _nonsense(self.source) from None
        return checked


class Connection:
    def __init__(self, url: str) -> None:
        self.url = url
        self._pool = urllib3.PoolManager(maxsize=CALLS_IN_FLIGHT, retries=False)
        self._turns = threading.Semaphore(CALLS_IN_FLIGHT)
        self._resting_until, self._last_timeout = 0.0, ""

    def ask(self, route: str, body: dict[str, Any] | None = None, seconds: float = 0) -> Answer:
        """GET the route, or POST the body to it. The timeout grows with the body."""
        try:
            text = json.dumps(body, ensure_ascii=False, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ExplorerError(f"The request is not JSON: {one_line(error)}.") from None
        data = None if body is None else without_surrogates(text)[1]
        while not self._turns.acquire(timeout=0.1):
            progress.checkpoint()
        try:
            progress.checkpoint()
            seconds = seconds or policy.current().timeout(len(data or b""))
            status, raw = self._exchange(route, data, seconds)
        finally:
            self._turns.release()
        try:
            content = from_json(raw)
        except ValueError:
            content = None
        if status != 200:
            raise self._failure(route, status, content)
        return Answer(content, f"{self.url}{route}")

    def _exchange(self, route: str, data: bytes | None, seconds: float) -> tuple[int, bytearray]:
        if time.monotonic() < self._resting_until:
            raise ServerUnavailable(self._last_timeout)
        limits, deadline, raw = policy.current(), time.monotonic() + seconds, bytearray()
        try:
            with self._pool.request(
                "GET" if data is None else "POST",
                self.url + route,
                body=data,
                headers=_headers(),
                timeout=urllib3.Timeout(seconds, connect=limits.connect_seconds),
                redirect=False,
                preload_content=False,
            ) as response:
                while chunk := response.read1(policy.MB):
                    raw += chunk
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    if len(raw) > limits.tokenizer_bytes:
                        raise _nonsense(self.url + route)
                return response.status, raw
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self._outage(error, seconds) from None

    def _outage(self, error: Exception, seconds: float) -> ServerUnavailable:
        kinds = urllib3.exceptions
        if isinstance(error, kinds.SSLError):
            return ServerUnavailable(
                f"No secure connection to {self.url} could be made. Check for http:// in place of "
                "https://, or name its certificate in SSL_CERT_FILE."
            )
        is_timeout = isinstance(error, TimeoutError | kinds.TimeoutError)
        if isinstance(error, kinds.NewConnectionError) or not is_timeout:
            return ServerUnavailable(f"No server answers at {self.url}. Check that it is running.")
        if isinstance(error, kinds.ConnectTimeoutError):
            seconds = policy.current().connect_seconds
        self._last_timeout = f"{self.url} did not answer within {seconds:.0f} s. Try again later."
        self._resting_until = time.monotonic() + REST_SECONDS
        return ServerUnavailable(self._last_timeout)

    def _failure(self, route: str, status: int, content: Any) -> ExplorerError:
        if status in (401, 403):
            problem = "refuses the key in" if _key() else "needs a key. Put it in"
            return ServerUnavailable(f"{self.url} {problem} {KEY_VARIABLE}.")
        if 300 <= status < 400:
            return ServerUnavailable(
                f"{self.url} redirects, and redirects are not followed. Name the final address."
            )
        if status in (429, 502, 503, 504):
            return ServerUnavailable(
                f"{self.url} is still loading its model, or is busy (HTTP {status}). Try again."
            )
        for key in ("error", "message", "detail"):
            content = content.get(key, content) if isinstance(content, dict) else content
        if not isinstance(content, str | list):
            return _nonsense(f"{self.url}{route} (HTTP {status})")
        reason = str(content).replace(_key(), "…") if _key() else str(content)
        return ServerRefused(f"{self.url} refuses this request: {one_line(Exception(reason))}")


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def _headers() -> dict[str, str]:
    headers, key = {"Content-Type": "application/json"}, _key()
    if not (key.isascii() and key.isprintable()):  # The HTTP library's error would quote it.
        raise ExplorerError(f"{KEY_VARIABLE} holds a character that no key has. Set it again.")
    return headers | {"Authorization": f"Bearer {key}"} if key else headers


def _nonsense(source: str) -> ServerUnavailable:
    return ServerUnavailable(
        f"{source} does not answer as llama-server, Ollama or vLLM does. Check the address."
    )
