"""The address guard against SSRF: a page must not lead the crawler into a private network."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from harvester.errors import InputError

Network = IPv4Network | IPv6Network

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_PROTOCOL_ASSIGNMENTS = IPv4Network("192.0.0.0/24")  # Older Pythons take this network for public.


def read_network(text: str) -> Network:
    try:
        return ipaddress.ip_network(text.strip(), strict=False)
    except ValueError:
        raise InputError(f"{text!r} is not an address or a network such as 10.0.0.0/8") from None


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS
    carried = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
    return is_public(carried) if carried else address in _GLOBAL_UNICAST and address.is_global


class Guard:
    """Allows public addresses, the given networks, and the addresses of the hosts that the operator typed."""

    def __init__(self, networks: Iterable[Network] = (), typed_hosts: Iterable[str] = ()) -> None:
        self._networks = list(networks)
        self._typed_names: set[str] = set()
        self._typed_addresses: set[IPv4Address | IPv6Address] = set()
        self.trust(typed_hosts)

    def trust(self, typed_hosts: Iterable[str]) -> None:
        for host in typed_hosts:
            if host.startswith("[") or host[-1].isdigit():
                try:
                    self._typed_addresses.add(_address(host))
                    continue
                except ValueError:
                    pass
            self._typed_names.add(host)

    def allowed(self, host: str, addresses: Iterable[str]) -> list[str]:
        """Return those of a host's addresses that may be connected to."""
        parsed = {text: _address(text) for text in addresses}
        if host in self._typed_names:
            # Only the first answer is trusted, so a name cannot be turned on a private address later in the crawl.
            self._typed_names.remove(host)
            self._typed_addresses.update(parsed.values())
        return [
            text
            for text, address in parsed.items()
            if address in self._typed_addresses
            or is_public(address)
            or any(address in network for network in self._networks)
        ]


def _address(text: str) -> IPv4Address | IPv6Address:
    address = ipaddress.ip_address(text.strip("[]"))
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
