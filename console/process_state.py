"""What the command that started this process has chosen. Settings come from the environment, and never change."""

from dataclasses import dataclass, field

from console.models import Channel, WebAccess


@dataclass
class ProcessState:
    local_url: str = "http://127.0.0.1:8000"  # For links, if there is no public address.
    queues: list[str] = field(default_factory=list)  # The worker takes only their tasks. Empty means all.
    stand_in_model: bool = False  # The OPENAI_* variables point to a stand-in, not to a real model.
    shop_in_use: bool = False  # The demo shop has orders, so the sidebar links to its pages.
    # Unsaved rows that the built-in tools use while the table has none.
    fallback_web_access: WebAccess | None = None
    fallback_channel: Channel | None = None


this_process = ProcessState()
