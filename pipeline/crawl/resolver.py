"""Asynchronous DNS with a cache. It hands out only addresses that the guard permits."""

import socket
import time
from collections import OrderedDict
from typing import Any

from webtext.pipeline.crawl.addresses import AddressGuard, literal_address
from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.reasons.crawl import CrawlReason

CACHE_SECONDS = 600
CACHE_NAMES = 20_000


class Resolver:
    def __init__(self, guard: AddressGuard) -> None:
        self._guard = guard
        self._dns: Any = None
        self._cache: OrderedDict[str, tuple[float, list[str]]] = OrderedDict()

    async def addresses(self, host: str, *, for_proxy: bool = False) -> list[str]:
        """A few, in the order in which to try them.

        `for_proxy` says that a proxy will be given `host` and choose, so no choice may be forbidden.
        """
        if literal := literal_address(host):
            if for_proxy and literal != host.strip("[]"):  # 010.0.0.1 is 8.0.0.1 here, and 10.0.0.1 to some
                raise Fault(CrawlReason.PRIVATE_ADDRESS, "a proxy could misread its address")
            return self._guard.select([literal])
        expiry, found = self._cache.get(host, (0.0, []))
        if expiry < time.monotonic():
            found = await self.look_up(host)
            self._cache.pop(host, None)
            self._cache[host] = time.monotonic() + CACHE_SECONDS, found
            if len(self._cache) > CACHE_NAMES:
                self._cache.popitem(last=False)
        permitted = self._guard.select(found)
        if for_proxy and permitted != found:
            raise Fault(CrawlReason.PRIVATE_ADDRESS, "not in crawl.allow_networks")
        # IPv4 first, since a network that lacks it fails at once, while broken IPv6 tends to hang.
        return [
            *[text for text in permitted if ":" not in text][:2],
            *[text for text in permitted if ":" in text][:1],
        ]

    async def look_up(self, host: str) -> list[str]:
        import aiodns

        self._dns = self._dns or aiodns.DNSResolver()
        try:
            answer = await self._dns.getaddrinfo(host, family=socket.AF_UNSPEC, type=socket.SOCK_STREAM)
        except aiodns.error.DNSError as error:
            if error.args[0] in (aiodns.error.ARES_ENOTFOUND, aiodns.error.ARES_ENODATA):
                raise Fault(CrawlReason.DEAD_HOST, "no such host", silent=True) from None
            raise Fault(CrawlReason.DEAD_HOST, "DNS failed", attempts=3, silent=True) from None
        return [node.addr[0].decode() for node in answer.nodes]

    async def close(self) -> None:
        if self._dns:
            await self._dns.close()
