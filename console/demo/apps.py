"""Lists the reference agents. It is all of the demo that a process loads before the demo is used."""

from django.apps import AppConfig

from console.agents.reference import REFERENCE_AGENTS, ReferenceAgent
from console.policy.levels import Risk


def _watch_request() -> str:
    from console.process_state import this_process

    web = this_process.sample_web_url or "https://example.com"
    return f"Watch {web}/voltquill/feed.xml and {web}/amperlark/prices"


AGENTS = {
    "support": ReferenceAgent(
        build="console.demo.agents.support.build",
        description="Answers the demo shop's customers on orders and products, or hands over to a person.",
        sample=lambda: "Refund order 1002, it arrived broken",
        risks={
            "lookup_order": Risk.READ,
            "search_knowledge": Risk.READ,
            "add_note": Risk.WRITE,
            "refund": Risk.RISKY,
            "cancel_order": Risk.RISKY,
        },
    ),
    "industry_briefing": ReferenceAgent(
        build="console.demo.agents.industry_briefing.build",
        description="Searches the web on a topic, and writes a checked briefing with links to its sources.",
        sample=lambda: "Brief me on home batteries, and let me choose the sources",
        risks={"web_search": Risk.READ, "fetch_page": Risk.READ},
    ),
    "competitor_watch": ReferenceAgent(
        build="console.demo.agents.competitor_watch.build",
        description="Reads the feeds and pages that you name, and posts a digest of what is new.",
        sample=_watch_request,
        risks={
            "fetch_page": Risk.READ,
            "read_feed": Risk.READ,
            "find_unseen": Risk.READ,
            "send_message": Risk.RISKY,
        },
    ),
}


class DemoConfig(AppConfig):
    name = "console.demo"

    def ready(self) -> None:
        REFERENCE_AGENTS.update(AGENTS)
