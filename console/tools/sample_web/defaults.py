"""The built-in tools' default settings in the demo, until an admin configures any.

They are not stored, so they end with the process. They allow only the sample web's port, not all of loopback.
"""

from django.conf import settings

from console.actions import vault
from console.models import Channel, WebAccess


def sample_web_url() -> str:
    """Return the sample web's URL if the web tools are using it, or else an empty string."""
    return settings.SAMPLE_WEB if settings.SAMPLE_WEB and not WebAccess.objects.exists() else ""


def sample_access() -> WebAccess | None:
    if not (address := sample_web_url()):
        return None
    access = WebAccess(search_url=address)
    access.sample_origin = address
    return access


def sample_chat() -> Channel | None:
    if not settings.SAMPLE_WEB or Channel.objects.exists():
        return None
    return Channel(
        name="sample-chat", url=vault.encrypt(f"{settings.SAMPLE_WEB.replace('http', 'json')}/chat")
    )
