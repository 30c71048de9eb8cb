"""One HTTP request, in bounded time and memory. It follows no redirect and keeps no cookie."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple, Self

from webtext.pipeline.crawl import bodies
from webtext.pipeline.crawl.connection import NO_ANSWER, Connection
from webtext.pipeline.crawl.connector import PROXY_REFUSED, Connector
from webtext.pipeline.crawl.heads import Head
from webtext.pipeline.crawl.itinerary import origin_of
from webtext.pipeline.crawl.optout import AGENT
from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings.crawl import CrawlSettings

REDIRECTS = (301, 302, 303, 307, 308)
ROBOTS_BYTES = 512 << 10

_GATEWAY_ERRORS = (502, 503, 504)  # how proxies say that a host does not answer
_LARGE_BODY_BYTES = 1 << 20
_LARGE_BODIES_AT_ONCE = 32


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    raw_headers: Sequence[tuple[bytes, bytes]]
    body: bytes  # as sent. Empty unless it was of use
    answered: float  # when the headers came, by the monotonic clock


def user_agent(settings: CrawlSettings) -> str:
    contact = f"; +{settings.contact}" if settings.contact else ""
    return f"{AGENT}/0.1 (collects text to train language models{contact})"


class Client:
    def __init__(self, settings: CrawlSettings, idle_connections: int = 0) -> None:
        self._timeout, self._has_proxy = settings.timeout, bool(settings.proxy)
        self._proxy_let_us_in = False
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
        is_relayed = self._has_proxy and url.startswith("http:")  # https goes through a tunnel
        try:
            async with asyncio.timeout(self._timeout):
                connection = await self.connector.connect(origin)
                head = await connection.ask(self._request(url, origin, is_relayed))
                if is_relayed:
                    self._check_proxy(head, robots)
                return await self._read(connection, head, robots)
        except TimeoutError:
            if connection and connection.head:
                raise Fault(CrawlReason.TIMEOUT, "the body did not end", silent=True) from None
            raise Fault(CrawlReason.TIMEOUT, NO_ANSWER, attempts=2, silent=True) from None
        finally:
            if connection:
                self.connector.release(origin, connection)

    def _request(self, url: str, origin: str, is_relayed: bool) -> bytes:
        authority = origin.partition("://")[2]
        target, extra = (url, self.connector.proxy_header) if is_relayed else (url[len(origin) :], "")
        return f"GET {target} HTTP/1.1\r\nHost: {authority}\r\n{self._headers}{extra}\r\n".encode("ascii")

    def _check_proxy(self, head: Head, robots: bool) -> None:
        """A relayed answer may be the proxy's or the site's. If in doubt, the network watch finds out."""
        if head.status == 407:
            if not self._proxy_let_us_in:
                raise WebtextError(PROXY_REFUSED)
            raise Fault(CrawlReason.HTTP_ERROR, "HTTP 407", silent=True)
        self._proxy_let_us_in = True
        if head.status in _GATEWAY_ERRORS and "retry-after" not in head.headers:
            reason = CrawlReason.DEAD_HOST if robots else CrawlReason.HTTP_ERROR
            raise Fault(reason, f"HTTP {head.status} through the proxy", attempts=3, silent=True)

    async def _read(self, connection: Connection, head: Head, robots: bool) -> Response:
        answered, status, headers = time.monotonic(), head.status, head.headers
        if status >= 300 or not (robots or bodies.is_text_type(headers.get("content-type"))):
            return Response(status, headers, head.raw_headers, b"", answered)
        if not await connection.read_body(ROBOTS_BYTES if robots else _LARGE_BODY_BYTES) and not robots:
            async with self._large_bodies:
                if not await connection.read_body(bodies.MAX_BODY_BYTES):
                    raise Fault(CrawlReason.TOO_LARGE, f"over {bodies.MAX_BODY_BYTES:,} bytes")
        return Response(status, headers, head.raw_headers, bytes(connection.body), answered)
