"""One HTTP request, to a permitted address, in bounded time and memory. It follows no redirect."""

import asyncio
import errno
import os
import socket
import ssl
import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import aiohttp
from multidict import CIMultiDictProxy
from yarl import URL

from webtext.pipeline.crawl import bodies
from webtext.pipeline.crawl.addresses import AddressGuard, literal_address
from webtext.pipeline.crawl.itinerary import origin_of
from webtext.pipeline.crawl.optout import AGENT
from webtext.pipeline.crawl.resolver import Resolver
from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings.crawl import CrawlSettings

KEEP_ALIVE_SECONDS = 4.0  # many servers hang up after 5
ROBOTS_BYTES = 512 << 10

_LARGE_BODY_BYTES = 1 << 20
_LARGE_BODIES_AT_ONCE = 32
_OUR_OWN_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Response(NamedTuple):
    status: int
    headers: CIMultiDictProxy[str]
    raw_headers: Sequence[tuple[bytes, bytes]]
    body: bytes  # as sent. Empty unless it was of use
    answered: float  # when the headers came, by the monotonic clock

    @property
    def encoding(self) -> str:
        return ",".join(self.headers.getall("Content-Encoding", ()))


def user_agent(settings: CrawlSettings) -> str:
    contact = f"; +{settings.contact}" if settings.contact else ""
    return f"{AGENT}/0.1 (collects text to train language models{contact})"


class Client:
    def __init__(self, settings: CrawlSettings, idle_connections: int = 0) -> None:
        self._settings, self._idle_connections = settings, 0 if settings.proxy else idle_connections
        self._guard = AddressGuard(settings.allow_networks)
        self._resolver = Resolver(self._guard)
        self._tls = ssl.create_default_context()
        self._pooling, self._closing = self._session(keepalive_timeout=KEEP_ALIVE_SECONDS), self._session()
        self._pooled: OrderedDict[str, float] = OrderedDict()  # by origin: when its connection is surely shut
        self._large_bodies = asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(self._pooling.close(), self._closing.close())
        await self._resolver.close()

    async def get(self, url: str, *, robots: bool = False) -> Response:
        """A long robots.txt is cut short, where a long page is a fault."""
        answered = 0.0
        try:
            async with asyncio.timeout(self._settings.timeout):
                target, options = await self._aim(URL(url, encoded=True))
                session = self._pooling if self._may_pool(origin_of(url)) else self._closing
                async with session.get(target, allow_redirects=False, **options) as response:
                    answered, status, headers = time.monotonic(), response.status, response.headers
                    if status == 407 and self._settings.proxy:
                        raise self._proxy_error("refused the user name and password")
                    wanted = 200 <= status < 300 and (
                        robots or bodies.is_text_type(headers.get("Content-Type"))
                    )
                    body = await self._read(response, robots) if wanted else b""
                    return Response(status, headers, response.raw_headers, body, answered)
        except TimeoutError:
            if answered:
                raise Fault(CrawlReason.TIMEOUT, "the body did not end") from None
            raise Fault(CrawlReason.TIMEOUT, "no answer", attempts=2, silent=True) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as error:
            raise self._explain(error) from None

    def _session(self, **pooling: Any) -> aiohttp.ClientSession:
        # A proxy is the user's own, and may be anywhere. `_aim` guards what it is asked for.
        guarded: dict[str, Any] = {"resolver": self._resolver, "socket_factory": self._guarded_socket}
        connector = aiohttp.TCPConnector(
            limit=0,
            ssl=self._tls,
            use_dns_cache=bool(self._settings.proxy),
            force_close=not pooling,
            **pooling,
            **({} if self._settings.proxy else guarded),
        )
        session = aiohttp.ClientSession(
            connector=connector,
            proxy=self._settings.proxy or None,
            headers={
                "User-Agent": user_agent(self._settings),
                "Accept": "text/html,application/xhtml+xml,text/plain;q=0.9,*/*;q=0.1",
                "Accept-Encoding": bodies.ACCEPT_ENCODING,
            },
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            max_field_size=1 << 15,  # some sites' Content-Security-Policy is over the usual 8 kB
        )
        session._retry_connection = False  # it would ask again at once, whatever the host's pace
        return session

    def _guarded_socket(self, address_info: Any) -> socket.socket:
        """The last word, on the very address that is about to be connected to."""
        family, kind, protocol, _, address = address_info
        self._guard.select([address[0]])
        return socket.socket(family, kind, protocol)

    async def _aim(self, url: URL) -> tuple[URL, dict[str, Any]]:
        host = url.raw_host or ""
        address = (await self._resolver.addresses(host))[0]
        if address != host and literal_address(host):
            return url.with_host(address), {}
        if address != host and self._settings.proxy and url.scheme == "https":  # tunnel to what was checked
            return url.with_host(address), {"headers": {"Host": url.raw_authority}, "server_hostname": host}
        return url, {}

    def _may_pool(self, origin: str) -> bool:
        """aiohttp does not limit its idle connections, and each is an open file."""
        now = time.monotonic()
        while self._pooled and next(iter(self._pooled.values())) < now:
            self._pooled.popitem(last=False)
        if self._pooled.pop(origin, None) is None and len(self._pooled) >= self._idle_connections:
            return False
        self._pooled[origin] = now + 2 * KEEP_ALIVE_SECONDS + 1
        return True

    async def _read(self, response: aiohttp.ClientResponse, robots: bool) -> bytes:
        chunks: list[bytes] = []
        size = await _read_until(response, chunks, 0, ROBOTS_BYTES if robots else _LARGE_BODY_BYTES)
        if not robots and size > _LARGE_BODY_BYTES:
            async with self._large_bodies:
                if await _read_until(response, chunks, size, bodies.MAX_BODY_BYTES) > bodies.MAX_BODY_BYTES:
                    raise Fault(CrawlReason.TOO_LARGE, f"over {bodies.MAX_BODY_BYTES:,} bytes")
        return b"".join(chunks)

    def _explain(self, error: Exception) -> Exception:
        """Never quotes the error, which may hold the proxy's password."""
        code = getattr(error, "errno", None)
        if code in _OUR_OWN_ERRORS:
            return WebtextError(f"can't open a connection ({os.strerror(code)}): lower crawl.connections")
        if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientConnectorDNSError):
            return self._proxy_error("can't be reached")
        if isinstance(error, aiohttp.ClientHttpProxyError):
            if error.status == 407:
                return self._proxy_error("refused the user name and password")
            return Fault(CrawlReason.DEAD_HOST, f"the proxy said {error.status}", attempts=2, silent=True)
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return Fault(CrawlReason.TLS_ERROR, getattr(error.certificate_error, "verify_message", "invalid"))
        if isinstance(error, aiohttp.ClientSSLError):
            return Fault(CrawlReason.TLS_ERROR, "the handshake failed")
        if isinstance(error, aiohttp.ClientConnectorError):
            cause = os.strerror(code).lower() if code else "no connection"
            return Fault(CrawlReason.DEAD_HOST, cause, attempts=2, silent=True)
        if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ClientConnectionError | OSError):
            return Fault(CrawlReason.BAD_RESPONSE, "the connection broke off", attempts=3)
        return Fault(CrawlReason.BAD_RESPONSE, "not valid HTTP")

    def _proxy_error(self, what: str) -> WebtextError:
        return WebtextError(f"crawl.proxy {what}. What was fetched is kept")


async def _read_until(response: aiohttp.ClientResponse, chunks: list[bytes], size: int, limit: int) -> int:
    while size <= limit and (chunk := await response.content.readany()):
        chunks.append(chunk)
        size += len(chunk)
    return size
