"""Which addresses may be connected to. Links are strangers' input, and workers hold cloud credentials."""

import socket
import time
from collections import OrderedDict
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import aiodns
from aiohttp.abc import AbstractResolver, ResolveResult

from webtext.pipeline.io.readers.faults import Fault
from webtext.schemas.reasons.crawl import CrawlReason

CACHE_SECONDS = 600
CACHE_NAMES = 20_000

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Not public, though some releases of Python say so. The last is Azure's host agent.
_ALSO_PRIVATE = [ip_network(text) for text in ("192.0.0.0/24", "2002::/16", "3fff::/20", "168.63.129.16/32")]


class AddressGuard:
    def __init__(self, allow_networks: Iterable[str]) -> None:
        self._allowed = [ip_network(network, strict=False) for network in allow_networks]
        self.permits = lru_cache(1 << 14)(self._permits)

    def select(self, addresses: list[str]) -> list[str]:
        """Those of a host's addresses that may be used. A fault if there is none."""
        if permitted := list(filter(self.permits, addresses)):
            return permitted
        # The ledger is published, so it does not say what a name stands for inside the user's network.
        raise Fault(CrawlReason.PRIVATE_ADDRESS, "not in crawl.allow_networks")

    def open_socket(self, address_info: Any) -> socket.socket:
        """Every connection to a site starts here, however its address was come by."""
        family, kind, protocol, _, address = address_info
        self.select([address[0]])
        return socket.socket(family, kind, protocol)

    def _permits(self, text: str) -> bool:
        address = _unwrap(ip_address(text))
        return any(address in network for network in self._allowed) or _is_public(address)


class Resolver(AbstractResolver):
    """Asynchronous DNS with a cache. It hands out only addresses that the guard permits."""

    def __init__(self, guard: AddressGuard) -> None:
        self._guard = guard
        self._dns: Any = None
        self._cache: OrderedDict[str, tuple[float, list[str]]] = OrderedDict()

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_UNSPEC) -> list[ResolveResult]:
        return [
            ResolveResult(hostname=host, host=address, port=port, family=family, proto=0, flags=0)
            for address in await self.addresses(host)
        ]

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


@lru_cache(1 << 14)
def literal_address(host: str) -> str | None:
    """The address that a host spells, however oddly. None for a name.

    >>> literal_address("0x7f.1"), literal_address("2130706433"), literal_address("example.com")
    ('127.0.0.1', '127.0.0.1', None)
    """
    if ":" in host:
        return host.strip("[]")
    try:
        return socket.inet_ntoa(socket.inet_aton(host))
    except OSError:
        return None


def _unwrap(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that packets to an IPv6 one would reach, if any."""
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if address.is_multicast or any(address in network for network in _ALSO_PRIVATE):
        return False
    return address.is_global and (address.version == 4 or address in _GLOBAL_UNICAST)
