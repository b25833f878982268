"""JSON calls to one server: kept open, bounded in number and time, and never redirected."""

import json
import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, TypeVar

import urllib3
from pydantic import TypeAdapter
from pydantic_core import from_json

from explorer.core.errors import (
    ExplorerError,
    ServerFailed,
    ServerRefused,
    ServerUnavailable,
    one_line,
)
from explorer.core.tokens import without_surrogates
from explorer.engines.remote.address import IN_USE, KEY_VARIABLE, ServerAddress
from explorer.runtime import policy, progress

Value = TypeVar("Value")
PRODUCTS = "llama-server, Ollama, vLLM or SGLang"
# The statuses that ask for a key, and those that find fault with the request itself.
UNAUTHORIZED, REFUSALS = (401, 403), (400, 413, 422)
CALLS_IN_FLIGHT = 4
# After a timeout, calls fail at once for this long, so that a data set does not wait for each row.
REST_SECONDS = 3
_validator: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Answer(NamedTuple):
    """A server's parsed JSON, and the URL that it came from."""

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
    def __init__(self, address: ServerAddress) -> None:
        self.address, self.url, self._needs_key = address, address.url, False
        self._pool = urllib3.PoolManager(maxsize=CALLS_IN_FLIGHT, retries=False)
        self._turns = threading.Semaphore(CALLS_IN_FLIGHT)
        self._resting_until, self._last_timeout = 0.0, ""

    def ask(self, route: str, body: dict[str, Any] | None = None, seconds: float = 0) -> Answer:
        """GET the route, or POST the body to it. By default, the timeout grows with the body."""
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
            key = self._key()
            status, raw = self._exchange(route, data, seconds, key)
            if status in UNAUTHORIZED and not key and "" in _keys():
                self._require_sole_asker()
                self._needs_key = True
                status, raw = self._exchange(route, data, seconds, self._key())
        finally:
            self._turns.release()
        try:
            content = from_json(raw)
        except ValueError:
            content = None
        if status != 200:
            raise self._failure(route, status, content)
        return Answer(content, f"{self.url}{route}")

    def _key(self) -> str:
        """The key for this server. One that names no address is sent only once it is asked for."""
        keys = _keys()
        return keys.get(self.url) or (keys.get("", "") if self._needs_key else "")

    def _require_sole_asker(self) -> None:
        others = {one.url for one in list(IN_USE)} - {self.url}
        if askers := [
            url for url in sorted(others) if Connection(ServerAddress(url))._asks_for_key()
        ]:
            raise ServerUnavailable(
                f"{self.url} and {askers[0]} both need a key, and {KEY_VARIABLE} does not say "
                f"whose it is. Set it to {self.url}=KEY, with a space before each further URL=KEY."
            )

    def _asks_for_key(self) -> bool:
        routes = "/v1/models", "/props"  # llama-server lists its models to anyone.
        seconds = policy.current().connect_seconds
        with suppress(ServerUnavailable):
            return any(self._exchange(one, None, seconds)[0] in UNAUTHORIZED for one in routes)
        return False

    def _exchange(
        self, route: str, data: bytes | None, seconds: float, key: str = ""
    ) -> tuple[int, bytearray]:
        if time.monotonic() < self._resting_until:
            raise ServerUnavailable(self._last_timeout)
        limits, deadline, raw = policy.current(), time.monotonic() + seconds, bytearray()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            with self._pool.request(
                "GET" if data is None else "POST",
                self.url + route,
                body=data,
                headers=headers | {"Content-Type": "application/json"},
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
        if status in UNAUTHORIZED:
            problem = "refuses the key in" if self._key() else "needs a key. Put it in"
            return ServerUnavailable(f"{self.url} {problem} {KEY_VARIABLE}.")
        if 300 <= status < 400:
            return ServerUnavailable(
                f"{self.url} redirects, and redirects are not followed. Name the final address."
            )
        if status in (429, 502, 503, 504):
            return ServerUnavailable(
                f"{self.url} is still loading its model, or is busy (HTTP {status}). Try again."
            )
        for field in ("error", "message", "detail"):
            content = content.get(field, content) if isinstance(content, dict) else content
        if not isinstance(content, str | list):
            return _nonsense(f"{self.url}{route} (HTTP {status})")
        reason = str(content)
        for key in _keys().values():
            reason = reason.replace(key, "…")
        reason = one_line(Exception(reason))
        if status in REFUSALS:
            return ServerRefused(f"{self.url} refuses this request: {reason}")
        return ServerFailed(
            f"{self.url} failed on {route} with HTTP {status}: {reason.rstrip('.')}. See its log."
        )


def _keys() -> dict[str, str]:
    """The user's keys by URL, from `URL=KEY URL=KEY`. A key that stands alone is under ""."""
    value = os.environ.get(KEY_VARIABLE, "").strip()
    if not (value.isascii() and value.isprintable()):  # The HTTP library's error would quote it.
        raise ExplorerError(f"{KEY_VARIABLE} holds a character that no key has. Set it again.")
    if not re.search("https?://", value, re.I):
        return {"": value} if value else {}
    pairs = [re.fullmatch(r"(?:server:)?(https?://[^=]+)=(.+)", one, re.I) for one in value.split()]
    if not all(pairs):
        raise ExplorerError(f"{KEY_VARIABLE} is neither a key nor URL=KEY pairs. Set it again.")
    return {ServerAddress.parse(pair[1]).url: pair[2] for pair in pairs if pair}


def _nonsense(source: str) -> ServerUnavailable:
    return ServerUnavailable(f"{source} does not answer as {PRODUCTS} does. Check the address.")
