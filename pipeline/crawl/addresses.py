"""Which addresses may be connected to. Links are strangers' input, and workers hold cloud credentials."""

import socket
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.reasons.crawl import CrawlReason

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

    def _permits(self, text: str) -> bool:
        address = _unwrap(ip_address(text))
        return any(address in network for network in self._allowed) or _is_public(address)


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
