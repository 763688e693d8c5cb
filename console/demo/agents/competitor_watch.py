"""Reads the feeds and pages that a request names, and posts a digest of what is new.

    list_sites ─> read (each site at once) ─> gather ─┬─> write ─> post ─(sent)─> mark_seen
                                                      └─> say_nothing_new

What has been reported is kept in LangGraph's store, so each run of a schedule may start a new thread.
"""

import operator
import re
from typing import Annotated, Any, NotRequired, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Overwrite, Send

from console.agents.provider import default_model
from console.agents.untrusted import UNTRUSTED_DATA_NOTICE, wrap_untrusted
from console.demo.agents.steps import (
    NoResult,
    NotRun,
    call_tool,
    escape_markdown,
    give_up,
    interleave,
    link,
    truncate_bytes,
)
from console.policy.answers import strip_reasoning, unsourced_figures, unsourced_links
from console.protocol.values import digest
from console.tools.context import current_task_context
from console.tools.fetch_page import fetch_page
from console.tools.read_feed import read_feed
from console.tools.send_message import send_message

MAX_SITES = 10
MAX_SEEN_ENTRIES = 1000  # Entries of one feed.
MAX_ITEMS_CHARACTERS = 7000  # With the overview and the failures, this fits in one message.

OVERVIEW_PROMPT = f"""\
You watch a company's competitors. The user's request comes first, and then what is new at their sites.
In at most four sentences of plain text, in the language of the request, say what matters most and why.
The items will follow your text, so do not list them, and give no links. Copy figures exactly; work out none.
{UNTRUSTED_DATA_NOTICE}"""

_URL = re.compile(r"https?://(?:[^\s<>\"'`()\[\]，。、；（）]|\([^\s()]*\))+", re.IGNORECASE)
_FEED = re.compile(r"\s*(<[?!][^>]*>\s*)*<(rss|feed|rdf:RDF)\b")
# The result of a call in doubt, once a person has confirmed that it took effect.
_CONFIRMED = "A person confirmed that this call took effect."


class Item(TypedDict):
    site: str
    title: str
    url: str
    text: str
    marks: list[str]  # Digests of what it reports: a feed's entry, or a page's lines.


class Reading(TypedDict):
    site: str
    new: list[Item]
    lines: NotRequired[list[str]]  # For a page, the digests of all its current lines.
    failure: NotRequired[str]


class WatchInput(MessagesState):
    channel: str


class WatchOutput(MessagesState):
    items: list[Item]
    posted_to: str


class WatchState(WatchInput, WatchOutput):
    sites: list[str]
    readings: Annotated[list[Reading], operator.add]
    digest: str
    problem: str


class Visit(TypedDict):
    site: str
    channel: str


def store_location(site: str, channel: str) -> tuple[tuple[str, ...], str]:
    """Return the namespace and key. Each agent and user has their own record of what was seen."""
    task = current_task_context()
    return ("competitor_watch", str(task.agent_id), str(task.user_id)), digest(site, channel)


def seen_marks(site: str, channel: str) -> list[str]:
    stored = get_store().get(*store_location(site, channel))
    return stored.value["marks"] if stored else []


# This is a tool because the ledger records tool results but not store reads. Otherwise a replay would
# find everything already marked as seen by its original.
@tool
def find_unseen(site: str, channel: str, marks: list[str]) -> dict[str, Any]:
    """Tell which of a site's entries or lines no digest has reported yet."""
    seen = set(seen_marks(site, channel))
    return {"unseen": [mark for mark in marks if mark not in seen]}


def find_request(state: WatchState) -> str:
    """Return the newest message that names a site, so that "check again" works."""
    requests = [message.text for message in reversed(state["messages"]) if isinstance(message, HumanMessage)]
    return next(filter(_URL.search, requests), "")


def list_sites(state: WatchState) -> dict[str, Any]:
    sites = list(dict.fromkeys(found.rstrip(".,;:!?") for found in _URL.findall(find_request(state))))
    problem = ""
    if not 0 < len(sites) <= MAX_SITES:
        problem = (
            f"Name 1 to {MAX_SITES} feeds or pages by their whole address, such as https://example.com/news."
        )
    return {"sites": sites, "problem": problem, "readings": Overwrite([]), "items": [], "posted_to": ""}


def read_each(state: WatchState) -> list[Send] | str:
    if state["problem"]:
        return "give_up"
    return [Send("read", Visit(site=site, channel=state.get("channel", ""))) for site in state["sites"]]


def read(state: Visit) -> dict[str, Any]:
    try:
        page = call_tool(fetch_page, url=state["site"])
        reading = new_entries(state) if _FEED.match(page["text"]) else new_lines(state, page)
    except NoResult as error:
        reading = Reading(site=state["site"], new=[], failure=str(error))
    return {"readings": [reading]}


def make_mark(*parts: str) -> str:
    return digest(*parts)[:12]


def new_entries(visit: Visit) -> Reading:
    site = visit["site"]
    # Some feeds give all their entries one link, so the title counts too.
    entries = {
        make_mark(entry["url"], entry["title"]): entry for entry in call_tool(read_feed, url=site)["entries"]
    }
    new = [
        Item(
            site=site,
            title=entries[mark]["title"],
            url=entries[mark]["url"] if 0 < len(entries[mark]["url"]) <= 500 else site,
            text=truncate_bytes(entries[mark]["snippet"], 300),
            marks=[mark],
        )
        for mark in call_tool(find_unseen, **visit, marks=list(entries))["unseen"]
    ]
    return Reading(site=site, new=new)


def new_lines(visit: Visit, page: dict[str, Any]) -> Reading:
    site = visit["site"]
    lines = {
        make_mark(words): words
        for line in page["text"].splitlines()
        if (words := " ".join(line.lstrip("#").split()))
    }
    unseen = call_tool(find_unseen, **visit, marks=list(lines))["unseen"]
    text = truncate_bytes("\n".join(lines[mark] for mark in unseen), 1000)
    new = [Item(site=site, title=page["title"], url=site, text=text, marks=unseen)] if unseen else []
    return Reading(site=site, new=new, lines=list(lines))


def format_item(item: Item) -> str:
    return "\n".join(filter(None, (item["title"], item["text"], item["url"])))


def gather(state: WatchState) -> dict[str, Any]:
    """Select the items that fit in this digest. The rest stay unseen until the next."""
    if all("failure" in reading for reading in state["readings"]):
        return {"problem": " ".join(["No site could be read.", *footnotes(state)])}
    items, remaining = [], MAX_ITEMS_CHARACTERS
    for item in interleave(reading["new"] for reading in state["readings"]):
        if (remaining := remaining - len(format_item(item)) - 2) < 0:
            break
        items.append(item)
    return {"items": sorted(items, key=lambda item: state["sites"].index(item["site"]))}


def footnotes(state: WatchState) -> list[str]:
    lines = [f"Not read: {reading['failure']}" for reading in state["readings"] if "failure" in reading]
    if waiting := sum(len(reading["new"]) for reading in state["readings"]) - len(state["items"]):
        lines.append(f"Left for the next digest: {waiting} more.")
    return lines


def after_gathering(state: WatchState) -> str:
    return "give_up" if state["problem"] else "write" if state["items"] else "say_nothing_new"


def say_nothing_new(state: WatchState) -> dict[str, Any]:
    return reply_with("Nothing is new, so no digest was posted.", *map(escape_markdown, footnotes(state)))


def write(state: WatchState) -> dict[str, Any]:
    """Write the digest. Code lists the items, so the model cannot omit one that is then marked as seen."""
    items = "\n\n".join(map(format_item, state["items"]))
    prompt = f"{truncate_bytes(find_request(state), 3000)}\n\n{wrap_untrusted(items)}"
    reply = default_model().invoke([SystemMessage(OVERVIEW_PROMPT), HumanMessage(prompt)])
    overview = truncate_bytes(strip_reasoning(reply.text), 1500)
    if unsourced_links(overview, prompt) or unsourced_figures(overview, prompt):
        overview = ""  # Send the items without an overview.
    return {
        "digest": "\n\n".join(
            filter(None, (overview, items, truncate_bytes("\n".join(footnotes(state)), 1400)))
        )
    }


def post(state: WatchState) -> dict[str, Any]:
    title = f"Competitor watch: {len(state['items'])} new"
    channel = {"channel": state["channel"]} if state.get("channel") else {}
    try:
        posted_to = call_tool(send_message, title=title, text=state["digest"], **channel)["sent_to"]
    except NotRun as answer:
        if not str(answer).startswith(_CONFIRMED):
            return reply_with(
                "The digest was not posted, so its items stay new.", _rejection_reason(str(answer))
            )
        posted_to = state.get("channel") or "the channel"
    except NoResult as error:
        return {"problem": f"The digest was not posted, so its items stay new. {error}"}
    return {"posted_to": posted_to}


def _rejection_reason(message: str) -> str:
    """Extract the person's reason from a rejection, which is worded as an instruction to a model."""
    return message.partition("Reason: ")[2] if message.startswith("A person ") else message


def after_posting(state: WatchState) -> str:
    return "give_up" if state["problem"] else "mark_seen" if state["posted_to"] else END


def mark_seen(state: WatchState) -> dict[str, Any]:
    channel = state.get("channel", "")
    for reading in state["readings"]:
        site = reading["site"]
        if reported := [mark for item in state["items"] if item["site"] == site for mark in item["marks"]]:
            # Store only a page's current lines, so that a return to an old price is reported again.
            marks = reading.get("lines") or [*seen_marks(site, channel), *reported][-MAX_SEEN_ENTRIES:]
            get_store().put(*store_location(site, channel), {"marks": marks})
    listed = "\n".join(f"- {link(item['title'], item['url'])}" for item in state["items"])
    return reply_with(
        f"The digest was posted to {state['posted_to']}. New since the last one:",
        listed,
        *map(escape_markdown, footnotes(state)),
    )


def reply_with(*paragraphs: str) -> dict[str, Any]:
    return {"messages": [AIMessage("\n\n".join(paragraphs))]}


def build() -> Pregel:
    graph = StateGraph(WatchState, input_schema=WatchInput, output_schema=WatchOutput)
    for node in (list_sites, read, gather, say_nothing_new, write, post, mark_seen):
        graph.add_node(node)
    graph.add_node(give_up, input_schema=WatchState)
    graph.add_edge(START, "list_sites")
    graph.add_conditional_edges("list_sites", read_each, ["read", "give_up"])
    graph.add_edge("read", "gather")
    graph.add_conditional_edges("gather", after_gathering, ["write", "say_nothing_new", "give_up"])
    graph.add_edge("write", "post")
    graph.add_conditional_edges("post", after_posting, ["mark_seen", "give_up", END])
    return graph.compile(name="competitor_watch")
