"""The built-in tools' default settings in the demo, until an admin configures any.

They are not stored, so they end with the process. They allow only the sample web's port, not all of loopback.
"""

from console import vault
from console.models import Channel, WebAccess
from console.process_state import this_process


def use_sample_web(url: str) -> None:
    access = WebAccess(search_url=url)
    access.sample_origin = url
    this_process.fallback_web_access = access
    chat = f"{url.replace('http', 'json')}/chat"
    this_process.fallback_channel = Channel(name="sample-chat", url=vault.encrypt(chat))


def sample_web_url() -> str:
    """Return the sample web's URL if the web tools are using it, or else an empty string."""
    access = this_process.fallback_web_access
    return access.search_url if access and not WebAccess.objects.exists() else ""
