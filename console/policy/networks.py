"""Decides which domains and IP addresses an agent may reach."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from console.policy.origins import BadAddress, parse_web_url

ANY_DOMAIN = "*"
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # Python before 3.11.10 takes most of it for public.


def normalize_domain(text: str) -> str:
    """Normalize an entry of the allow-list for comparison with hosts."""
    if text == ANY_DOMAIN:
        return text
    name = re.sub(r"^\*?\.", "", text)
    url = parse_web_url(name if "://" in name else f"https://{name}")
    if url.raw_path != b"/" or url.port:
        raise BadAddress(f"Give only the domain, as in {url.host}. All its pages and ports are allowed.")
    return url.raw_host.decode().lower().rstrip(".")


def in_domains(host: str, domains: Iterable[str]) -> bool:
    name = host.lower().rstrip(".")
    return any(each in (ANY_DOMAIN, name) or name.endswith(f".{each}") for each in domains)


def may_reach(address: str, private_networks: Iterable[str]) -> bool:
    ip = _embedded_ipv4(ip_address(address))
    special = ip.is_multicast or ip.is_reserved or getattr(ip, "is_site_local", False)
    public = ip.is_global and not special and ip not in _PROTOCOL_ASSIGNMENTS
    return public or any(ip in ip_network(network) for network in private_networks)


def _embedded_ipv4(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Return the IPv4 address that an IPv6 address embeds and routes to, or else the address itself."""
    if isinstance(ip, IPv4Address):
        return ip
    return IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
