"""Downloads for the web tools: one deadline, a size cap, and a check of every address on the way."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from html import unescape
from typing import TypeVar

import httpx
import nh3
from langchain_core.tools import ToolException

from console.models import WebAccess
from console.notifications.senders.webhooks import tls_context
from console.policy.chat_text import one_line
from console.policy.networks import in_domains, may_reach
from console.policy.origins import BadAddress, origin_of, parse_web_url

T = TypeVar("T")

TIMEOUT_SECONDS = 10.0
_MAX_REDIRECTS = 5
_CONNECT_SECONDS = 4  # For each address but a host's last, so that a dead one leaves time for the next.
# Other encodings can turn one chunk of a body into gigabytes before its size is checked.
_ENCODINGS = ("gzip", "identity")
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; AgentOps-Console)", "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class Download:
    url: str
    content_type: str
    charset: str | None
    body: bytes


def download(url: str, access: WebAccess, read: Callable[[Download], T], *, trusted: bool = False) -> T:
    """Download `url` and return `read` of it, both within one deadline.

    A `trusted` URL was set by an admin and skips the address checks. Its redirects do not.
    """

    async def work() -> T:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await asyncio.to_thread(read, await _follow_redirects(url, access, trusted))

    try:
        # Not asyncio.run, which would wait past the deadline for a look-up that hangs in its thread.
        with closing(asyncio.new_event_loop()) as loop:
            try:
                return loop.run_until_complete(work())
            finally:
                loop.run_until_complete(loop.shutdown_asyncgens())
    except TimeoutError:
        problem = f"It could not be read within {TIMEOUT_SECONDS:g} s."
    except socket.gaierror:
        problem = "Its host's name is not known."
    except (BadAddress, httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        problem = str(error) or type(error).__name__
    # Raised outside `except`: with a timeout as its context, the gate would take this for an action in doubt.
    raise ToolException(f"{url[:200]} could not be fetched. {problem}")


def plain_text(html: object, max_length: int) -> str:
    return one_line(unescape(nh3.clean(str(html or "").replace("><", "> <"), tags=set())), max_length)


async def _follow_redirects(address: str, access: WebAccess, trusted: bool) -> Download:
    url = parse_web_url(address)
    for hop in range(_MAX_REDIRECTS + 1):
        addresses = [url.raw_host.decode()] if trusted and hop == 0 else await _allowed_addresses(url, access)
        async with _open_response(url, addresses) as response:
            if not response.has_redirect_location:
                content_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
                return Download(
                    str(url), content_type, response.charset_encoding, await _read_body(response, access)
                )
        url = parse_web_url(str(url.join(response.headers["Location"])))
    raise BadAddress(f"It redirects more than {_MAX_REDIRECTS} times.")


async def _allowed_addresses(url: httpx.URL, access: WebAccess) -> list[str]:
    if origin_of(str(url)) == access.sample_origin:
        return [url.host]
    if not in_domains(host := url.raw_host.decode(), access.domains):
        allowed = ", ".join(access.domains[:30]) or "none yet; an admin can add some under Web access"
        raise BadAddress(f"{url.host} is not among the allowed domains: {allowed}.")
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = [ip for *_, (ip, *_) in found if may_reach(str(ip), access.private_networks)]
    if not addresses:
        raise BadAddress(f"{url.host} has a private address, which is not allowed.")
    return list(map(str, addresses))


@asynccontextmanager
async def _open_response(url: httpx.URL, addresses: list[str]) -> AsyncIterator[httpx.Response]:
    """Connect to one of the checked addresses. A second DNS lookup could return a different one."""
    async with httpx.AsyncClient(verify=tls_context(), trust_env=False) as client:

        async def connect(ip: str, seconds: float | None) -> httpx.Response:
            request = client.build_request(
                "GET",
                url.copy_with(host=ip),
                headers=_HEADERS | {"Host": url.netloc.decode()},
                timeout=httpx.Timeout(None, connect=seconds),
                extensions={"sni_hostname": url.raw_host.decode()},
            )
            return await client.send(request, stream=True)

        for ip in addresses[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                response = await connect(ip, _CONNECT_SECONDS)
                break
        else:
            response = await connect(addresses[-1], None)
        yield response


async def _read_body(response: httpx.Response, access: WebAccess) -> bytes:
    if not response.is_success:
        raise BadAddress(f"The server answered {response.status_code} {response.reason_phrase[:60]}.")
    if (encoding := response.headers.get("Content-Encoding", "identity")).lower() not in _ENCODINGS:
        raise BadAddress(f"It is encoded as {encoding[:60]}, which was not asked for.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > access.page_kilobytes * 1000:
            raise BadAddress(f"It is larger than {access.page_kilobytes} kB.")
    return bytes(body)
