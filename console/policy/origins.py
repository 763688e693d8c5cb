"""Parses URLs with the client that will open them, so that a check and a request cannot disagree."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx

MAX_URL_LENGTH = 2000


class BadAddress(ValueError):
    """The message names the cause."""


def parse_web_url(text: str) -> "httpx.URL":
    import httpx

    if len(text) > MAX_URL_LENGTH:
        raise BadAddress(f"An address has at most {MAX_URL_LENGTH} characters.")
    try:
        url = httpx.URL(text.strip())
        host = url.raw_host.decode() if url.host else ""
    except (httpx.InvalidURL, ValueError) as error:
        raise BadAddress(f"This is not a web address: {error}") from error
    if url.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:-]+", host):
        raise BadAddress("Give a whole address, such as https://example.com/path.")
    if url.port is not None and not 0 < url.port < 2**16:
        raise BadAddress("A port is a number from 1 to 65535.")
    if url.userinfo:
        raise BadAddress("An address may not hold a user name or a password.")
    return url


def origin_of(text: str) -> str:
    url = parse_web_url(text)
    default_port = ":443" if url.scheme == "https" else ":80"
    return f"{url.scheme}://{url.netloc.decode().lower().removesuffix(default_port)}"


def parse_allowed_origin(text: str) -> str:
    """Return the origin for a host that an administrator typed. The scheme defaults to HTTPS."""
    address = text.strip() if "://" in text else f"https://{text.strip()}"
    if parse_web_url(address).raw_path != b"/":
        raise BadAddress(f"Give only the host, as in {origin_of(address)}. Every path on it is allowed.")
    return origin_of(address)


def parse_site_origin(text: str) -> str:
    """Return a front end's origin. One with a port, or on this machine, is as likely to be plain HTTP."""
    if "*" in text:
        raise BadAddress("Name each site, such as https://chat.example.com. There are no wildcards.")
    origin = parse_allowed_origin(text)
    url, host = parse_web_url(origin), origin.partition("://")[2]
    if "://" not in text and (url.port or url.host in ("localhost", "127.0.0.1", "::1")):
        raise BadAddress(f"Give it as the browser shows it: http://{host} or https://{host}.")
    return origin
