"""What the command that started this process has chosen. Settings come from the environment, and never change."""

from dataclasses import dataclass, field

from console.models import Channel


@dataclass
class ProcessState:
    local_url: str = "http://127.0.0.1:8000"  # For links, if there is no public address.
    queues: list[str] = field(default_factory=list)  # The worker takes only their tasks. Empty means all.
    stand_in_model: bool = False  # The OPENAI_* variables point to a stand-in, not to a real model.
    shop_in_use: bool = False  # The demo shop has orders, so the sidebar links to its pages.
    sample_web_url: str = ""  # The demo's sample sites and search, which the web tools may reach.
    fallback_channel: Channel | None = None  # An unsaved one, for as long as no other is open to agents.


this_process = ProcessState()
