"""What the built-in tools may reach in the demo, besides what an admin allows.

It is not stored, so it ends with the process. It allows only the sample web's port, not all of loopback.
"""

from console import vault
from console.models import Channel
from console.process_state import this_process


def use_sample_web(url: str) -> None:
    this_process.sample_web_url = url
    chat = f"{url.replace('http', 'json')}/chat"
    this_process.fallback_channel = Channel(name="sample-chat", url=vault.encrypt(chat))
