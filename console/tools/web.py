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

from console.actions.notifications.webhooks import tls_context
from console.models import WebAccess
from console.policy.chat_text import one_line
from console.policy.networks import in_domains, may_reach
from console.policy.origins import BadAddress, origin_of, web_address

T = TypeVar("T")

SECONDS = 10.0
_MOST_REDIRECTS = 5
_CONNECT_SECONDS = 4  # For each address but a host's last, so that a dead one leaves time for the next.
# Other encodings can turn one piece of a body into gigabytes before its size is looked at.
_ENCODINGS = ("gzip", "identity")
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; AgentOps-Console)", "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class Download:
    url: str
    content_type: str
    charset: str | None
    body: bytes


def download(url: str, access: WebAccess, read: Callable[[Download], T], *, trusted: bool = False) -> T:
    """`read` shares the deadline. A `trusted` address is an admin's; where it redirects to is not."""

    async def work() -> T:
        async with asyncio.timeout(SECONDS):
            return await asyncio.to_thread(read, await _follow(url, access, trusted))

    try:
        # Not asyncio.run, which would wait past the deadline for a look-up that hangs in its thread.
        with closing(asyncio.new_event_loop()) as loop:
            try:
                return loop.run_until_complete(work())
            finally:
                loop.run_until_complete(loop.shutdown_asyncgens())
    except TimeoutError:
        problem = f"It could not be read within {SECONDS:g} s."
    except socket.gaierror:
        problem = "Its host's name is not known."
    except (BadAddress, httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        problem = str(error) or type(error).__name__
    # Outside the handler: with a time-out as its context, the gate would take this for an action in doubt.
    raise ToolException(f"{url[:200]} could not be fetched. {problem}")


def plain_text(html: object, most: int) -> str:
    return one_line(unescape(nh3.clean(str(html or "").replace("><", "> <"), tags=set())), most)


async def _follow(address: str, access: WebAccess, trusted: bool) -> Download:
    url = web_address(address)
    for hop in range(_MOST_REDIRECTS + 1):
        places = [url.raw_host.decode()] if trusted and hop == 0 else await _allowed_places(url, access)
        async with _opened(url, places) as response:
            if not response.has_redirect_location:
                kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
                return Download(str(url), kind, response.charset_encoding, await _body(response, access))
        url = web_address(str(url.join(response.headers["Location"])))
    raise BadAddress(f"It redirects more than {_MOST_REDIRECTS} times.")


async def _allowed_places(url: httpx.URL, access: WebAccess) -> list[str]:
    if origin_of(str(url)) == access.sample_origin:
        return [url.host]
    if not in_domains(host := url.raw_host.decode(), access.domains):
        allowed = ", ".join(access.domains[:30]) or "none yet; an admin can add some under Web access"
        raise BadAddress(f"{url.host} is not among the allowed domains: {allowed}.")
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    places = [place for *_, (place, *_) in found if may_reach(str(place), access.private_networks)]
    if not places:
        raise BadAddress(f"{url.host} has a private address, which is not allowed.")
    return list(map(str, places))


@asynccontextmanager
async def _opened(url: httpx.URL, places: list[str]) -> AsyncIterator[httpx.Response]:
    """Connects to an address that was checked. A second look-up of the name could give another."""
    async with httpx.AsyncClient(verify=tls_context(), trust_env=False) as client:

        async def connect(place: str, seconds: float | None) -> httpx.Response:
            request = client.build_request(
                "GET",
                url.copy_with(host=place),
                headers=_HEADERS | {"Host": url.netloc.decode()},
                timeout=httpx.Timeout(None, connect=seconds),
                extensions={"sni_hostname": url.raw_host.decode()},
            )
            return await client.send(request, stream=True)

        for place in places[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                response = await connect(place, _CONNECT_SECONDS)
                break
        else:
            response = await connect(places[-1], None)
        yield response


async def _body(response: httpx.Response, access: WebAccess) -> bytes:
    if not response.is_success:
        raise BadAddress(f"The server answered {response.status_code} {response.reason_phrase[:60]}.")
    if (encoding := response.headers.get("Content-Encoding", "identity")).lower() not in _ENCODINGS:
        raise BadAddress(f"It is encoded as {encoding[:60]}, which was not asked for.")
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > access.page_kilobytes * 1000:
            raise BadAddress(f"It is larger than {access.page_kilobytes} kB.")
    return bytes(body)
