"""One HTTP request, in bounded time and memory. It follows no redirect."""

import asyncio
import base64
import errno
import os
import ssl
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self
from urllib.parse import unquote_to_bytes, urlsplit

import aiohttp
from multidict import CIMultiDictProxy
from yarl import URL

from webtext.pipeline.crawl import bodies, connector
from webtext.pipeline.crawl.addresses import AddressGuard, Resolver, literal_address
from webtext.pipeline.crawl.optout import AGENT
from webtext.pipeline.crawl.routing import host_of, origin_of
from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings.crawl import CrawlSettings

REDIRECTS = (301, 302, 303, 307, 308)
ROBOTS_BYTES = 512 << 10
NO_ANSWER = "no answer"
KEEP_ALIVE_SECONDS = 4.0  # many servers hang up after 5

_PROXY_REFUSED = "crawl.proxy refused the user name and password"
_GATEWAY_ERRORS = (502, 503, 504)  # how proxies say that a host does not answer
_OUR_OWN_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_LARGE_BODY_BYTES = 1 << 20
_LARGE_BODIES_AT_ONCE = 32


class Response(NamedTuple):
    status: int
    headers: CIMultiDictProxy[str]
    raw_headers: Sequence[tuple[bytes, bytes]]
    body: bytes  # as sent. Empty unless it was of use
    answered: float  # when the headers came, by the monotonic clock

    @property
    def encoding(self) -> str:
        return ",".join(self.headers.getall("content-encoding", ()))


def user_agent(settings: CrawlSettings) -> str:
    contact = f"; +{settings.contact}" if settings.contact else ""
    return f"{AGENT}/0.1 (collects text to train language models{contact})"


class Client:
    def __init__(self, settings: CrawlSettings, idle_connections: int = 0) -> None:
        self._settings = settings
        self._proxy_let_us_in = False
        self._large_bodies = asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)
        guard = AddressGuard(settings.allow_networks)
        self._resolver = Resolver(guard)
        headers = {
            "User-Agent": user_agent(settings),
            "Accept": "text/html,application/xhtml+xml,text/plain;q=0.9,*/*;q=0.1",
            "Accept-Encoding": bodies.ACCEPT_ENCODING,
        }
        # With a proxy, aiohttp connects only to that. It is the user's own, so it may be at any address.
        self._session = connector.open_session(
            idle_connections,
            headers,
            keepalive_timeout=KEEP_ALIVE_SECONDS,
            resolver=aiohttp.ThreadedResolver() if settings.proxy else self._resolver,
            socket_factory=None if settings.proxy else guard.open_socket,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()
        await self._resolver.close()

    async def get(self, url: str, *, robots: bool = False) -> Response:
        """`url` is percent-encoded. A long robots.txt is cut short, where a long page is a fault."""
        answer = None
        try:
            async with asyncio.timeout(self._settings.timeout), await self._send(url) as answer:
                if self._settings.proxy and url.startswith("http:"):  # https goes through a tunnel
                    self._check_relayed(answer, robots)
                return await self._read(answer, robots)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _explain(error, has_head=answer is not None) from None

    async def _send(self, url: str) -> aiohttp.ClientResponse:
        host, is_secure = host_of(url), url.startswith("https:")
        target = URL(url, encoded=True)
        headers = {"Host": origin_of(url).partition("://")[2]}
        options: dict[str, Any] = {"ssl": self._tls, "server_hostname": host.strip("[]")} if is_secure else {}
        if self._settings.proxy or literal_address(host):  # or else aiohttp asks the resolver itself
            addresses = await self._resolver.addresses(
                host, for_proxy=bool(self._settings.proxy) and not is_secure
            )
            if is_secure or not self._settings.proxy:  # so a tunnel leads to the address that was checked
                target = target.with_host(addresses[0])
        if self._settings.proxy:
            proxy, credentials = _split_proxy(self._settings.proxy)
            patience = aiohttp.ClientTimeout(
                sock_connect=None if is_secure else self._settings.timeout * 0.75
            )
            options |= {"proxy": proxy, "proxy_headers": credentials, "timeout": patience}
            headers |= {} if is_secure else credentials
        return await self._session.get(target, headers=headers, allow_redirects=False, **options)

    def _check_relayed(self, answer: aiohttp.ClientResponse, robots: bool) -> None:
        """The answer may be the proxy's or the site's. If in doubt, the check for outages finds out."""
        if answer.status == 407:
            if not self._proxy_let_us_in:
                raise WebtextError(_PROXY_REFUSED)
            raise Fault(CrawlReason.HTTP_ERROR, "HTTP 407", silent=True)
        self._proxy_let_us_in = True
        if answer.status in _GATEWAY_ERRORS and "retry-after" not in answer.headers:
            reason = CrawlReason.DEAD_HOST if robots else CrawlReason.HTTP_ERROR
            raise Fault(reason, f"HTTP {answer.status} through the proxy", attempts=3, silent=True)

    async def _read(self, answer: aiohttp.ClientResponse, robots: bool) -> Response:
        answered, body = time.monotonic(), bytearray()
        is_text = robots or bodies.is_text_type(answer.headers.get("content-type"))
        limit = ROBOTS_BYTES if robots else _LARGE_BODY_BYTES
        if answer.status < 300 and is_text and not await _read_up_to(answer, body, limit) and not robots:
            async with self._large_bodies:
                if not await _read_up_to(answer, body, bodies.MAX_BODY_BYTES):
                    raise Fault(CrawlReason.TOO_LARGE, f"over {bodies.MAX_BODY_BYTES:,} bytes")
        return Response(answer.status, answer.headers, answer.raw_headers, bytes(body), answered)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # from Python 3.13. It refuses what browsers accept
        context.set_alpn_protocols(["http/1.1"])
        if not context.cert_store_stats()["x509_ca"] and not ssl.get_default_verify_paths().capath:
            raise WebtextError("Python has no certificates to verify sites with: set SSL_CERT_FILE")
        return context


async def _read_up_to(answer: aiohttp.ClientResponse, body: bytearray, limit: int) -> bool:
    """Adds to `body`, and returns whether it ended within `limit` bytes."""
    while len(body) <= limit and (chunk := await answer.content.readany()):
        body += chunk
    return len(body) <= limit


def _split_proxy(proxy: str) -> tuple[str, dict[str, str]]:
    """Its address, and the header with its user name and password, which no error message can then quote."""
    credentials, at, address = urlsplit(proxy).netloc.rpartition("@")
    token = base64.b64encode(unquote_to_bytes(credentials + ":" * (":" not in credentials))).decode()
    return f"http://{address}", {"Proxy-Authorization": f"Basic {token}"} if at else {}


def _explain(error: Exception, has_head: bool) -> Exception:
    """The Fault of the link, or a WebtextError if the fault is ours."""
    match error:
        case aiohttp.ClientConnectorCertificateError(
            certificate_error=ssl.SSLCertVerificationError() as cause
        ):
            return Fault(CrawlReason.TLS_ERROR, cause.verify_message)
        case aiohttp.ClientSSLError():
            return Fault(CrawlReason.TLS_ERROR, "the handshake failed")
        case aiohttp.ClientConnectorError(errno=int(code)) if code in _OUR_OWN_ERRORS:
            return WebtextError(f"can't open a connection ({os.strerror(code)}): lower crawl.connections")
        case aiohttp.ClientProxyConnectionError() | aiohttp.ConnectionTimeoutError():
            return WebtextError("crawl.proxy can't be reached. What was fetched is kept")
        case aiohttp.ClientHttpProxyError(status=407):
            return WebtextError(_PROXY_REFUSED)
        case aiohttp.ClientHttpProxyError(status=status):
            return Fault(CrawlReason.DEAD_HOST, f"the proxy said {status}", attempts=2, silent=True)
        case aiohttp.ClientConnectorError(os_error=ConnectionResetError(), ssl=ssl.SSLContext()):
            return Fault(CrawlReason.TLS_ERROR, "the handshake broke off", attempts=2)
        case aiohttp.ClientConnectorError(errno=code):
            detail = os.strerror(code).lower() if code else "no connection"
            return Fault(CrawlReason.DEAD_HOST, detail, attempts=2, silent=True)
        case TimeoutError() if has_head:
            return Fault(CrawlReason.TIMEOUT, "the body did not end", silent=True)
        case TimeoutError():
            return Fault(CrawlReason.TIMEOUT, NO_ANSWER, attempts=2, silent=True)
        case _ if has_head:
            return Fault(CrawlReason.BAD_RESPONSE, "the connection broke off", attempts=3)
        case aiohttp.ClientConnectionError():
            return Fault(CrawlReason.BAD_RESPONSE, NO_ANSWER, attempts=3, silent=True)
    return Fault(CrawlReason.BAD_RESPONSE, "not valid HTTP")
