"""The agents that come with the console. Each one's graph is `build` in the module of its name."""

from dataclasses import dataclass

from console.policy.levels import Risk


@dataclass(frozen=True)
class ReferenceAgent:
    description: str
    sample: str  # A request to try. {web} is the address of the sample web.
    risks: dict[str, Risk]  # The classes that its tools get when they are first registered.


REFERENCE_AGENTS: dict[str, ReferenceAgent] = {
    "support": ReferenceAgent(
        description="Answers the demo shop's customers on orders and products, or hands over to a person.",
        sample="Refund order 1002, it arrived broken",
        risks={
            "lookup_order": Risk.READ,
            "search_knowledge": Risk.READ,
            "add_note": Risk.WRITE,
            "refund": Risk.RISKY,
            "cancel_order": Risk.RISKY,
        },
    ),
    "industry_briefing": ReferenceAgent(
        description="Searches the web on a topic, and writes a checked briefing with links to its sources.",
        sample="Brief me on home batteries, and let me choose the sources",
        risks={"web_search": Risk.READ, "fetch_page": Risk.READ},
    ),
    "competitor_watch": ReferenceAgent(
        description="Reads the feeds and pages that you name, and posts a digest of what is new.",
        sample="Watch {web}/voltquill/feed.xml and {web}/amperlark/prices",
        risks={
            "fetch_page": Risk.READ,
            "read_feed": Risk.READ,
            "find_unseen": Risk.READ,
            "send_message": Risk.RISKY,
        },
    ),
}
