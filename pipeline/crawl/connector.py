"""Opens connections, only ever to an address that the guard has passed, and keeps a few for reuse."""

import asyncio
import base64
import errno
import os
import ssl
import time
from collections import OrderedDict
from functools import cached_property
from urllib.parse import unquote_to_bytes, urlsplit

from webtext.pipeline.crawl.addresses import AddressGuard
from webtext.pipeline.crawl.connection import Connection
from webtext.pipeline.crawl.resolver import Resolver
from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings.crawl import CrawlSettings

PROXY_REFUSED = "crawl.proxy refused the user name and password"
KEEP_ALIVE_SECONDS = 4.0  # many servers hang up after 5

_OUR_OWN_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Connector:
    def __init__(self, settings: CrawlSettings, idle_connections: int) -> None:
        self._resolver = Resolver(AddressGuard(settings.allow_networks))
        self._address_seconds = settings.timeout / 4
        self._idle: OrderedDict[str, tuple[float, Connection]] = OrderedDict()  # by origin, oldest first
        self._most_idle = idle_connections
        self._proxy = proxy = urlsplit(settings.proxy) if settings.proxy else None
        self.proxy_header = ""
        if proxy and proxy.username is not None:
            token = base64.b64encode(unquote_to_bytes(f"{proxy.username}:{proxy.password or ''}"))
            self.proxy_header = f"Proxy-Authorization: Basic {token.decode()}\r\n"

    async def connect(self, origin: str) -> Connection:
        self.close_idle()
        if (idle := self._idle.pop(origin, None)) and idle[1].is_open:
            return idle[1]
        scheme, _, authority = origin.partition("://")
        host, colon, port = authority.rpartition(":")
        if not colon or authority.endswith("]"):
            host, port = authority, "443" if scheme == "https" else "80"
        addresses = await self._resolver.addresses(host, for_proxy=bool(self._proxy) and scheme == "http")
        connection = await (self._dial_proxy() if self._proxy else self._dial(addresses, int(port)))
        try:
            if scheme == "https":
                await self._secure(connection, host, addresses[0], port)
        except BaseException:
            connection.close()
            raise
        return connection

    def release(self, origin: str, connection: Connection) -> None:
        if connection.finish() and origin not in self._idle:
            self._idle[origin] = time.monotonic() + KEEP_ALIVE_SECONDS, connection
            self.close_idle()
        else:
            connection.close()

    def close_idle(self) -> None:
        """Those that are too old, or too many."""
        now = time.monotonic()
        while self._idle and (len(self._idle) > self._most_idle or next(iter(self._idle.values()))[0] < now):
            self._idle.popitem(last=False)[1][1].close()

    async def close(self) -> None:
        self._most_idle = 0
        self.close_idle()
        await self._resolver.close()

    async def _dial(self, addresses: list[str], port: int) -> Connection:
        for address in addresses[:-1]:
            try:
                return await asyncio.wait_for(_open(address, port), self._address_seconds)
            except (Fault, TimeoutError):
                continue
        return await _open(addresses[-1], port)

    async def _dial_proxy(self) -> Connection:
        """The proxy is the user's own, so it may be at any address."""
        assert self._proxy and self._proxy.hostname
        try:
            opening = _open(self._proxy.hostname, self._proxy.port or 80)
            return await asyncio.wait_for(opening, 3 * self._address_seconds)
        except (Fault, TimeoutError):
            raise WebtextError("crawl.proxy can't be reached. What was fetched is kept") from None

    async def _secure(self, connection: Connection, host: str, address: str, port: str) -> None:
        if self._proxy:  # the tunnel leads to the address that was checked, not to the name
            end = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
            request = f"CONNECT {end} HTTP/1.1\r\nHost: {end}\r\n{self.proxy_header}\r\n"
            status = (await connection.ask(request.encode())).status
            if status == 407:
                raise WebtextError(PROXY_REFUSED)
            if status != 200:
                raise Fault(CrawlReason.DEAD_HOST, f"the proxy said {status}", attempts=2, silent=True)
        try:
            await connection.start_tls(self._tls, host.strip("[]"))
        except ssl.SSLCertVerificationError as error:
            raise Fault(CrawlReason.TLS_ERROR, error.verify_message) from None
        except ssl.SSLError:
            raise Fault(CrawlReason.TLS_ERROR, "the handshake failed") from None
        except (OSError, RuntimeError):  # the latter if it was closed before the handshake began
            raise Fault(CrawlReason.TLS_ERROR, "the handshake broke off", attempts=2) from None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # from Python 3.13. It refuses what browsers accept
        context.set_alpn_protocols(["http/1.1"])
        if not context.cert_store_stats()["x509_ca"] and not ssl.get_default_verify_paths().capath:
            raise WebtextError("Python has no certificates to verify sites with: set SSL_CERT_FILE")
        return context


async def _open(address: str, port: int) -> Connection:
    try:
        return (await asyncio.get_running_loop().create_connection(Connection, address, port))[1]
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno else "no connection"
        if error.errno in _OUR_OWN_ERRORS:
            raise WebtextError(f"can't open a connection ({cause}): lower crawl.connections") from None
        raise Fault(CrawlReason.DEAD_HOST, cause, attempts=2, silent=True) from None
