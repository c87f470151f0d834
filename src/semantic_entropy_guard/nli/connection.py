"""Requests to a model server: pooled, retried, and over by their deadline."""

import json
import math
import os
import time
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote, urlsplit

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.nli.protocol import ServerUnavailable
from semantic_entropy_guard.nli.tei import (
    LENGTH_HEADER,
    TOKEN_VARIABLE,
    Info,
    is_loopback,
    known_fault,
    read_token,
)
from semantic_entropy_guard.record import telemetry

# In seconds.
_PATIENCE = 5.0  # for a server that is down; one that is only busy gets the whole deadline
_REST = 1.0  # after giving up, so that a backlog of checks doesn't wait one after the other
_INFO_LIFE = 5.0  # a server can come back with another model, or other limits
_BACKOFF = wait_random_exponential(multiplier=0.1, max=2)


class Refused(ValueError):
    """The server will never take this request."""


@dataclass
class Allowance:
    """The seconds that its holder may still wait for servers, within any verdict's deadline."""

    seconds: float


class _Setback(Exception):
    """An attempt failed, and the next might not."""

    def __init__(self, cause: str, *, busy: bool = False) -> None:
        super().__init__(cause)
        self.busy = busy


class Server:
    """Touches no network until asked. Its `url` and its errors never hold the token."""

    def __init__(self, url: str) -> None:
        self.url, host, token = _parts(url)
        self._token, self._is_local = read_token(token), is_loopback(host)
        self.last_info = Info(model_id=self.url)  # all there is where a gateway hides /info
        self._info_expires = self._rests_until = 0.0
        self._outage = ""
        self._served: set[str] = set()

    def info(self, allowance: Allowance) -> Info:
        if time.monotonic() > self._info_expires:
            if content := self.request("/info", None, allowance):
                try:
                    self.last_info = Info.model_validate_json(content)
                except ValueError:
                    raise self._mistaken("its /info names no model") from None
            self._info_expires = time.monotonic() + _INFO_LIFE
        return self.last_info

    def request(self, route: str, body: bytes | None, allowance: Allowance) -> bytes:
        started = time.monotonic()
        deadline, down_since = started + min(allowance.seconds, Deadline.current().left), None
        if started < self._rests_until:
            raise ServerUnavailable(self._outage)

        def gives_up(state: RetryCallState) -> bool:
            nonlocal down_since
            busy = state.outcome and getattr(state.outcome.exception(), "busy", False)
            down_since = None if busy else down_since or time.monotonic()
            limit = min(deadline, down_since + _PATIENCE) if down_since else deadline
            return time.monotonic() + state.upcoming_sleep >= limit or not Deadline.current().left

        retrying = Retrying(
            retry=retry_if_exception_type(_Setback), wait=_BACKOFF, stop=gives_up, reraise=True
        )
        try:
            with telemetry.request_span(route, self.url) as headers:
                return retrying(self._attempt, route, body, headers, deadline)
        except _Setback as setback:
            self._outage = f"the model server at {self.url} {setback}"
            self._info_expires = 0.0  # the next check finds out quickly whether it is there at all
            if not setback.busy and Deadline.current().left:  # one check's hurry is no outage
                self._rests_until = time.monotonic() + _REST
            raise ServerUnavailable(self._outage) from None
        finally:
            allowance.seconds -= time.monotonic() - started

    def _attempt(
        self, route: str, body: bytes | None, headers: dict[str, str], deadline: float
    ) -> bytes:
        left = max(deadline - time.monotonic(), 0.001)
        brief = min(left, _PATIENCE)
        headers["content-type"] = "application/json"
        if self._token:
            headers["authorization"] = f"Bearer {self._token}"
        if math.isfinite(length := Deadline.current().length):
            headers[LENGTH_HEADER] = str(int(length))
        content = bytearray()
        try:
            with _client(os.getpid(), self._is_local).stream(
                "POST" if body else "GET",
                self.url + route,
                content=body,
                headers=headers,
                timeout=httpx.Timeout(brief, read=left if body else brief),
            ) as response:
                for chunk in response.iter_bytes():  # httpx's time-out starts again with each
                    content += chunk
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except httpx.ReadTimeout:
            raise _Setback("did not answer in time", busy=bool(body)) from None
        except httpx.RequestError as error:
            cause = self._quoted(str(error) or type(error).__name__)
            raise _Setback(f"could not be reached ({cause})") from None
        return self._content(route, response, bytes(content))

    def _content(self, route: str, response: httpx.Response, content: bytes) -> bytes:
        status = response.status_code
        if response.is_success:
            self._served.add(route)
            return content
        if status in (401, 403):
            fault = "refused the token" if self._token else "needs a token"
            raise SetupError(f"The model server at {self.url} {fault}: set {TOKEN_VARIABLE}.")
        if status == 429:
            raise _Setback("is overloaded", busy=True)
        # A proxy answers 404 while the application behind it is being replaced.
        if status >= 500 or status == 408 or (status == 404 and route in self._served):
            raise _Setback(f"is failing (HTTP {status})")
        if status == 404 and route == "/info":
            return b""
        if status in (404, 405) or response.is_redirect:
            raise self._mistaken(f"{route} gives HTTP {status}")
        try:
            cause = self._quoted(str(json.loads(content)["error"]))
        except ValueError, LookupError, TypeError:
            cause = response.reason_phrase
        message = f"the model server at {self.url} answered HTTP {status} ({cause})"
        if status in (413, 422):
            raise Refused(message)
        raise RuntimeError(message + known_fault(self.last_info, cause))

    def _mistaken(self, sign: str) -> SetupError:
        return SetupError(
            f"{self.url} is not the address of `seguard serve` or of Text Embeddings Inference: "
            f"{sign}."
        )

    def _quoted(self, text: str) -> str:
        return (text.replace(self._token, "[hidden]") if self._token else text)[:200]


def _parts(url: str) -> tuple[str, str, str]:
    """The address without its credentials, the host, and the credentials' token."""
    try:
        parts = urlsplit(url.strip())
        address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        httpx.URL(address)
        plain = not (parts.query or parts.fragment or "@" in parts.path)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            return address, parts.hostname, unquote(parts.password or parts.username or "")
    except ValueError, httpx.InvalidURL:
        pass
    # It isn't quoted, since a token may be anywhere in it.
    raise SetupError("A model server's URL must look like http://host:8080 or https://host/path.")


@cache
def _client(process_id: int, is_local: bool) -> httpx.Client:
    """One pool for each process, because a fork must not share connections with its parent."""
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=64)
    return httpx.Client(limits=limits, trust_env=not is_local)  # loopback never goes by a proxy
