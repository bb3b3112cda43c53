"""The networks that a harvest is opened to, and which address a client counts as."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address

from harvester.errors import InputError
from harvester.formatting import one_line

EVERYONE = "everyone"

Address = IPv4Address | IPv6Address


def read(typed: str) -> str:
    """Return a network as it is stored. One with host bits is refused, since a slip there could open far more."""
    text = typed.strip().lower()
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise InputError(f"{one_line(typed, 60)!r} is not an address or a network, such as 192.0.2.0/24") from None
    if (first := ipaddress.ip_interface(text).ip) != network.network_address:
        raise InputError(f"{text} has an address inside the network; give {network}, or {first} for that one alone")
    if isinstance(first, IPv6Address) and first.ipv4_mapped:
        return f"{first.ipv4_mapped}/{network.prefixlen - 96}"
    return str(network)


def includes(network: str, address: Address | None) -> bool:
    return network == EVERYONE or (address is not None and address in ipaddress.ip_network(network))


def client_address(peer: str, forwarded_for: str, proxies: Sequence[str]) -> Address | None:
    """Return the address that a request comes from, or None if that cannot be known.

    A proxy adds its client to the end of X-Forwarded-For, and whatever stands before that is the client's own claim.
    A proxy that is not trusted hides its clients, who must not all count as being in the proxy's network. The server
    may already have replaced `peer` by an address from the header.
    """

    def is_listed(address: Address | None) -> bool:
        return any(proxy != "*" and includes(proxy, address) for proxy in proxies)

    sender = _address(peer)
    if not forwarded_for.strip():
        return sender
    hops = [_address(hop) for hop in forwarded_for.split(",")]
    client = next((hop for hop in reversed(hops) if not is_listed(hop)), hops[0])
    return client if sender == client or is_listed(sender) or "*" in proxies else None


def _address(text: str) -> Address | None:
    """Read an address, which some proxies write with its port."""
    host = text.strip()
    if host.startswith("[") or host.count(":") == 1:
        host = host.removeprefix("[").rpartition("]" if "]" in host else ":")[0]
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
