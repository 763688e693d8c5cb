"""Where the built-in tools go in the demo, until an admin sets anything up.

None of it is stored, so it ends with the process, and it opens the sample web's one port, not loopback.
"""

from django.conf import settings

from console.actions import vault
from console.models import Channel, WebAccess


def sample_web() -> str:
    """Its address, if the web tools are using it."""
    return settings.SAMPLE_WEB if settings.SAMPLE_WEB and not WebAccess.objects.exists() else ""


def sample_access() -> WebAccess | None:
    if not (address := sample_web()):
        return None
    access = WebAccess(search_url=address)
    access.sample_origin = address
    return access


def sample_chat() -> Channel | None:
    if not settings.SAMPLE_WEB or Channel.objects.exists():
        return None
    return Channel(name="sample-chat", url=vault.seal(f"{settings.SAMPLE_WEB.replace('http', 'json')}/chat"))
