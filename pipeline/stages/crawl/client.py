"""One HTTP request, in bounded time and memory. It follows no redirect."""

import asyncio
import base64
import errno
import os
import ssl
import time
from collections.abc import Sequence
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property, partial
from typing import Any, NamedTuple, Self
from urllib.parse import unquote_to_bytes, urlsplit

import aiohttp
from multidict import CIMultiDictProxy
from yarl import URL

from webtext.pipeline.io.readers import bodies
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.io.readers.optout import AGENT
from webtext.pipeline.stages.crawl import connector
from webtext.pipeline.stages.crawl.addresses import AddressGuard, Resolver, literal_address
from webtext.pipeline.stages.crawl.routing import host_of, origin_of
from webtext.pipeline.stages.crawl.visits import Cookies
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings.crawl import CrawlSettings

SITE_FILE_BYTES = 512 << 10  # of a robots.txt or tdmrep.json
NO_ANSWER = "no answer"
STALL_SECONDS = 2.0  # then a body that looks complete is not waited for

_NO_SITE = "http://webtext.invalid/"  # a name that is reserved never to exist
_REFUSALS = (401, 402, 403, 407)
_GATEWAY_ERRORS = (502, 503, 504)  # how proxies say that a host does not answer
_OUR_OWN_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_LARGE_BODY_BYTES = 1 << 20
_LARGE_BODIES_AT_ONCE = 32
_HUGE_BODIES_AT_ONCE = 4  # PDFs past the limit for a page
_MISCOUNTED_BYTES = 32  # by which a Content-Length may be too long
_MOST_COOKIES, _COOKIE_CHARACTERS = 30, 4096
# Python's own choice, then what browsers add for old servers: RSA key exchange and SHA-1.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:RSA+AESGCM:RSA+AES:DHE+AES:!aNULL:!DSS:!AESCCM:@SECLEVEL=2"
_LEGACY_SERVER_CONNECT = 0x4  # for servers that predate secure renegotiation. Python 3.12 names it


class _Pool(NamedTuple):
    session: aiohttp.ClientSession
    useless_bytes: int  # a body of no use is read up to this size, so that its connection can be kept


class Response(NamedTuple):
    status: int
    headers: CIMultiDictProxy[str]
    raw_headers: Sequence[tuple[bytes, bytes]]
    body: bytes  # as sent. Empty unless it was of use
    cookies: Cookies  # those that the request was given, and those that the answer sets
    answered: float  # when the headers came, by the monotonic clock

    @property
    def encoding(self) -> str:
        return _encoding(self.headers)

    @property
    def retry_after(self) -> float:
        return seconds_to_wait(self.headers.get("retry-after", ""))

    @property
    def captured(self) -> float:
        """When an archive got this answer, in seconds since 1970. 0 for an answer of its own."""
        return _timestamp(self.headers.get("memento-datetime", ""))


def user_agent(settings: CrawlSettings) -> str:
    contact = f"; +{settings.contact}" if settings.contact else ""
    return f"{AGENT}/0.3 (collects text to train language models{contact})"


class Client:
    def __init__(self, settings: CrawlSettings, idle_connections: int = 0, *, pdf: bool = False) -> None:
        self._settings, self.takes_pdfs = settings, pdf
        self._proxys_error: tuple[int, str | None] | None = None
        self._large_bodies = asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)
        self._huge_bodies = asyncio.Semaphore(_HUGE_BODIES_AT_ONCE)
        guard = AddressGuard(settings.allow_networks)
        self._resolver = Resolver(guard)
        headers = {
            "User-Agent": user_agent(settings),
            "Accept": "text/html,application/xhtml+xml,text/plain;q=0.9,*/*;q=0.1",
            "Accept-Encoding": bodies.ACCEPT_ENCODING,
        }
        # With a proxy, aiohttp connects only to that. It is the user's own, so it may be at any address.
        open_session = partial(
            connector.open_session,
            headers=headers,
            resolver=aiohttp.ThreadedResolver() if settings.proxy else self._resolver,
            socket_factory=None if settings.proxy else guard.open_socket,
        )
        self._sites = _Pool(open_session(idle_connections, keepalive_timeout=4), 64 << 10)  # Apache's is 5
        # The Wayback Machine refuses a client that keeps opening connections.
        self._archive = _Pool(open_session(1, keepalive_timeout=3600), 4 << 20)
        self._archive_origin = origin_of(f"{settings.wayback_url}/") if settings.wayback else None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._sites.session.close()
        await self._archive.session.close()
        await self._resolver.close()

    async def get(self, url: str, cookies: Cookies = (), *, is_site_file: bool = False) -> Response:
        """`url` is percent-encoded. A long robots.txt is cut short, where a long page is a fault."""
        pool = self._archive if origin_of(url) == self._archive_origin else self._sites
        answer, body = None, bytearray()
        try:
            async with (
                asyncio.timeout(self._settings.timeout),
                await self._send(pool, url, cookies) as answer,
            ):
                answered = time.monotonic()
                may_be_read = is_site_file or bodies.may_be_read(answer.headers.get("content-type"))
                if is_wanted := answer.status < 300 and may_be_read:
                    await (
                        _read(answer, body, SITE_FILE_BYTES)
                        if is_site_file
                        else self._read_page(answer, body)
                    )
                elif (answer.content_length or 0) <= pool.useless_bytes:
                    await _read(answer, bytearray(), pool.useless_bytes, is_wanted=False)
        except (aiohttp.ClientError, TimeoutError) as error:
            if answer is None:
                await self._check_tunnel(url, error)
                raise _explain(error) from None
            body += connector.unread(answer) if is_wanted else b""
            if is_wanted and not _is_whole(answer, body):
                if isinstance(error, TimeoutError):
                    raise Fault(CrawlReason.TIMEOUT, "the body did not end", silent=True) from None
                raise Fault(CrawlReason.BAD_RESPONSE, "the connection broke off", attempts=3) from None
        if self._settings.proxy and url.startswith("http:"):
            await self._check_relayed(answer, is_site_file)
        if given := answer.headers.getall("set-cookie", ()):
            cookies = (*cookies, *((url, text) for text in given if len(text) <= _COOKIE_CHARACTERS))
        headers, raw_headers = answer.headers, answer.raw_headers
        return Response(answer.status, headers, raw_headers, bytes(body), cookies[-_MOST_COOKIES:], answered)

    async def _send(self, pool: _Pool, url: str, cookies: Cookies = ()) -> aiohttp.ClientResponse:
        host, is_secure, proxy = host_of(url), url.startswith("https:"), self._settings.proxy
        target = URL(url, encoded=True)
        headers = {"Host": origin_of(url).partition("://")[2]} | _cookie_header(cookies, target)
        options: dict[str, Any] = {"ssl": self._tls, "server_hostname": host.strip("[]")} if is_secure else {}
        if url != _NO_SITE and (proxy or literal_address(host)):  # or else aiohttp asks the resolver itself
            addresses = await self._resolver.addresses(host, for_proxy=bool(proxy) and not is_secure)
            if (is_secure or not proxy) and addresses[0] != host:  # a tunnel leads to the checked address
                target = target.with_host(addresses[0])
        if proxy:
            options["proxy"], options["proxy_headers"] = _split_proxy(proxy)
            if not is_secure:  # for a tunnel, this limit would take in the site's handshake
                options["timeout"] = aiohttp.ClientTimeout(sock_connect=self._settings.timeout * 0.75)
                headers |= options["proxy_headers"]
        return await pool.session.get(target, headers=headers, allow_redirects=False, **options)

    async def _read_page(self, answer: aiohttp.ClientResponse, body: bytearray) -> None:
        """Stops after the start, if that shows the body to be of no use."""
        is_text = bodies.is_text_type(answer.headers.get("content-type"))
        await _read(answer, body, _LARGE_BODY_BYTES if is_text else bodies.PEEK_BYTES)
        if answer.content.at_eof() and len(body) <= _LARGE_BODY_BYTES:
            return
        is_pdf = bodies.is_pdf(bytes(body[: bodies.PEEK_BYTES]), _encoding(answer.headers))
        if not (self.takes_pdfs if is_pdf else is_text):
            return
        limit = bodies.MAX_DOCUMENT_BYTES if is_pdf else bodies.MAX_BODY_BYTES
        too_large = partial(Fault, CrawlReason.TOO_LARGE, f"over {limit:,} bytes")
        if is_pdf and (answer.content_length or 0) > limit:
            raise too_large()
        if not is_text:
            await _read(answer, body, _LARGE_BODY_BYTES)
        if len(body) > _LARGE_BODY_BYTES:
            async with self._large_bodies:
                await _read(answer, body, bodies.MAX_BODY_BYTES)
                if bodies.MAX_BODY_BYTES < len(body) <= limit:
                    async with self._huge_bodies:
                        await _read(answer, body, limit)
        if len(body) > limit:
            raise too_large()

    async def _check_relayed(self, answer: aiohttp.ClientResponse, is_site_file: bool) -> None:
        """An error may be the site's or the proxy's. It is the proxy's if a made-up site gets it too."""
        status, headers = answer.status, answer.headers
        if status in _REFUSALS:
            if await self._ask_proxy() == (status, headers.get("server")):
                raise _proxy_refusal(status)
            if "DENIED" in f"{headers.get('x-squid-error')} {headers.get('proxy-status')}".upper():
                raise Fault(CrawlReason.PROXY_REFUSED, f"HTTP {status}")
        if status in _GATEWAY_ERRORS and not ("retry-after" in headers or "memento-datetime" in headers):
            self._proxys_error = self._proxys_error or await self._ask_proxy()
            if not self._proxys_error or self._proxys_error[1] == headers.get("server"):
                reason = CrawlReason.DEAD_HOST if is_site_file else CrawlReason.HTTP_ERROR
                detail = f"HTTP {status} through the proxy"
                raise Fault(reason, detail, attempts=3, status=status, silent=True, no_connection=True)

    async def _check_tunnel(self, url: str, error: Exception) -> None:
        if isinstance(error, aiohttp.ClientHttpProxyError) and error.status in _REFUSALS:
            if (own := await self._ask_proxy()) and own[0] == error.status:
                raise _proxy_refusal(error.status)
        elif isinstance(error, TimeoutError) and self._settings.proxy and url.startswith("https:"):
            await self._ask_proxy()

    async def _ask_proxy(self) -> tuple[int, str | None] | None:
        """The status and the Server header of an answer that only it can have made. Raises if it is gone."""
        try:
            async with (
                asyncio.timeout(self._settings.timeout),
                await self._send(self._sites, _NO_SITE) as own,
            ):
                return own.status, own.headers.get("server")
        except (aiohttp.ClientError, TimeoutError) as error:
            if isinstance(ours := _explain(error), WebtextError):
                raise ours from None
            return None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # from Python 3.13. It refuses what browsers accept
        context.options |= _LEGACY_SERVER_CONNECT
        context.set_ciphers(_CIPHERS)
        context.set_alpn_protocols(["http/1.1"])
        if not context.cert_store_stats()["x509_ca"] and not ssl.get_default_verify_paths().capath:
            raise WebtextError("Python has no certificates to verify sites with: set SSL_CERT_FILE")
        return context


async def _read(answer: aiohttp.ClientResponse, body: bytearray, limit: int, is_wanted: bool = True) -> None:
    """Adds to `body` until it ends, or is over `limit` bytes."""
    while len(body) <= limit and not answer.content.at_eof():
        if chunk := answer.content.read_nowait():
            body += chunk
            continue
        try:
            async with asyncio.timeout(STALL_SECONDS):
                body += await answer.content.readany()
        except TimeoutError:
            if not is_wanted or _is_whole(answer, body):
                return


def _is_whole(answer: aiohttp.ClientResponse, body: bytearray) -> bool:
    """For a body that has not ended as its length or its chunks said it would."""
    stated = answer.content_length or 0
    is_miscounted = 0 < stated - len(body) <= min(stated // 100, _MISCOUNTED_BYTES)
    return is_miscounted or bodies.is_complete(bytes(body), _encoding(answer.headers))


def seconds_to_wait(retry_after: str) -> float:
    """Reads a Retry-After header, which is a number or a date."""
    if (value := retry_after.strip()).isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), 1e9)
    return min(max(_timestamp(value) - time.time(), 0.0), 1e9)


def _timestamp(http_date: str) -> float:
    try:
        return mktime_tz(date) if (date := parsedate_tz(http_date)) else 0.0
    except (ValueError, OverflowError):
        return 0.0


def _encoding(headers: CIMultiDictProxy[str]) -> str:
    return ",".join(headers.getall("content-encoding", ()))


def _cookie_header(cookies: Cookies, target: URL) -> dict[str, str]:
    """Those whose domain, path and lifetime cover the target."""
    if not cookies:
        return {}
    jar = aiohttp.CookieJar(unsafe=True, quote_cookie=False)  # "unsafe" lets in hosts that have no name
    for url, header in cookies:
        jar.update_cookies_from_headers([header], URL(url, encoded=True))
    pairs = [f"{name}={cookie.coded_value}" for name, cookie in jar.filter_cookies(target).items()]
    return {"Cookie": "; ".join(pairs)} if pairs else {}


def _split_proxy(proxy: str) -> tuple[str, dict[str, str]]:
    """Its address, and the header with its user name and password, which no error message can then quote."""
    credentials, at, address = urlsplit(proxy).netloc.rpartition("@")
    token = base64.b64encode(unquote_to_bytes(credentials + ":" * (":" not in credentials))).decode()
    return f"http://{address}", {"Proxy-Authorization": f"Basic {token}"} if at else {}


def _proxy_refusal(status: int) -> WebtextError:
    what = "the user name and password" if status in (401, 407) else "our requests"
    return WebtextError(f"crawl.proxy refused {what} (HTTP {status}). What was fetched is kept")


def _explain(error: Exception) -> Exception:
    """Why no answer came: a Fault of the link, or a WebtextError if the fault is ours."""
    unreachable = partial(Fault, attempts=2, no_connection=True)
    match error:
        case aiohttp.ClientConnectorCertificateError(
            certificate_error=ssl.SSLCertVerificationError() as cause
        ):
            return Fault(CrawlReason.TLS_ERROR, cause.verify_message)
        case aiohttp.ClientSSLError():
            return unreachable(CrawlReason.TLS_ERROR, "the handshake failed", attempts=1)
        case aiohttp.ClientConnectorError(errno=int(code)) if code in _OUR_OWN_ERRORS:
            return WebtextError(f"can't open a connection ({os.strerror(code)}): lower crawl.connections")
        case aiohttp.ClientProxyConnectionError() | aiohttp.ConnectionTimeoutError():
            return WebtextError("crawl.proxy can't be reached. What was fetched is kept")
        case aiohttp.ClientHttpProxyError(status=401 | 407 as status):
            return _proxy_refusal(status)
        case aiohttp.ClientHttpProxyError(status=status) if status in _REFUSALS:
            return Fault(CrawlReason.PROXY_REFUSED, f"HTTP {status}")
        case aiohttp.ClientHttpProxyError(status=status):
            return unreachable(CrawlReason.DEAD_HOST, f"the proxy said {status}", silent=True)
        case aiohttp.ClientConnectorError(os_error=ConnectionResetError(), ssl=ssl.SSLContext()):
            return unreachable(CrawlReason.TLS_ERROR, "the handshake broke off")
        case aiohttp.ClientConnectorError(errno=code):
            detail = os.strerror(code).lower() if code else "no connection"
            return unreachable(CrawlReason.DEAD_HOST, detail, silent=True)
        case TimeoutError():
            return Fault(CrawlReason.TIMEOUT, NO_ANSWER, attempts=2, silent=True)
        case aiohttp.ClientConnectionError():
            return Fault(CrawlReason.BAD_RESPONSE, NO_ANSWER, attempts=3, silent=True)
    return Fault(CrawlReason.BAD_RESPONSE, "not valid HTTP")
