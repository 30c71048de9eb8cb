"""One HTTP request, in bounded time and memory. It follows no redirect and keeps no cookie."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple, Self

from webtext.pipeline.crawl import bodies
from webtext.pipeline.crawl.connection import Connection
from webtext.pipeline.crawl.connector import PROXY_REFUSED, Connector
from webtext.pipeline.crawl.itinerary import origin_of
from webtext.pipeline.crawl.optout import AGENT
from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings.crawl import CrawlSettings

NO_ANSWER = "no answer"
REDIRECTS = (301, 302, 303, 307, 308)
ROBOTS_BYTES = 512 << 10

_LARGE_BODY_BYTES = 1 << 20
_LARGE_BODIES_AT_ONCE = 32


class Response(NamedTuple):
    status: int
    headers: dict[str, str]  # names in lower case, and the values of a repeated one joined by commas
    raw_headers: Sequence[tuple[bytes, bytes]]
    body: bytes  # as sent. Empty unless it was of use
    answered: float  # when the headers came, by the monotonic clock


def user_agent(settings: CrawlSettings) -> str:
    contact = f"; +{settings.contact}" if settings.contact else ""
    return f"{AGENT}/0.1 (collects text to train language models{contact})"


class Client:
    def __init__(self, settings: CrawlSettings, idle_connections: int = 0) -> None:
        self._timeout, self._has_proxy = settings.timeout, bool(settings.proxy)
        self.connector = Connector(settings, idle_connections)
        self._large_bodies = asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)
        self._headers = (
            f"User-Agent: {user_agent(settings)}\r\n"
            "Accept: text/html,application/xhtml+xml,text/plain;q=0.9,*/*;q=0.1\r\n"
            f"Accept-Encoding: {bodies.ACCEPT_ENCODING}\r\n"
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.connector.close()

    async def get(self, url: str, *, robots: bool = False) -> Response:
        """`url` is percent-encoded. A long robots.txt is cut short, where a long page is a fault."""
        origin, connection = origin_of(url), None
        try:
            async with asyncio.timeout(self._timeout):
                connection = await self.connector.connect(origin)
                await connection.ask(self._request(url, origin))
                return await self._read(connection, robots)
        except TimeoutError:
            if connection and connection.status:
                raise Fault(CrawlReason.TIMEOUT, "the body did not end", silent=True) from None
            raise Fault(CrawlReason.TIMEOUT, NO_ANSWER, attempts=2, silent=True) from None
        finally:
            if connection:
                self.connector.release(origin, connection)

    def _request(self, url: str, origin: str) -> bytes:
        scheme, _, authority = origin.partition("://")
        is_relayed = self._has_proxy and scheme == "http"  # https goes through a tunnel
        target, extra = (url, self.connector.proxy_header) if is_relayed else (url[len(origin) :], "")
        return f"GET {target} HTTP/1.1\r\nHost: {authority}\r\n{self._headers}{extra}\r\n".encode("ascii")

    async def _read(self, connection: Connection, robots: bool) -> Response:
        answered, status, headers = time.monotonic(), connection.status, _by_name(connection.headers)
        if status == 407 and self._has_proxy:
            raise WebtextError(PROXY_REFUSED)
        if status >= 300 or not (robots or bodies.is_text_type(headers.get("content-type"))):
            return Response(status, headers, connection.headers, b"", answered)
        if not await connection.read_body(ROBOTS_BYTES if robots else _LARGE_BODY_BYTES) and not robots:
            async with self._large_bodies:
                if not await connection.read_body(bodies.MAX_BODY_BYTES):
                    raise Fault(CrawlReason.TOO_LARGE, f"over {bodies.MAX_BODY_BYTES:,} bytes")
        return Response(status, headers, connection.headers, bytes(connection.body), answered)


def _by_name(raw_headers: Sequence[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw_headers:
        name, value = raw_name.decode("latin-1").strip().lower(), raw_value.decode("latin-1").strip(" \t")
        if name not in headers:
            headers[name] = value
        elif name not in ("location", "retry-after"):  # which are not lists
            headers[name] += f", {value}"
    return headers
