"""Writes a briefing on a topic from the web, with a link to each source.

    parse ─> search ─> fetch (up to 5 at once) ─> drop_duplicates ─> (choose) ─> write <─> check ─> deliver

A step that cannot go on leads to give_up. The path is fixed, so the model is offered no tools, and a page that
holds instructions has nothing to call.
"""

import json
import operator
import re
from typing import Annotated, Any, NotRequired, TypedDict
from urllib.parse import parse_qsl, urlsplit

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Overwrite, Send, interrupt

from console.agents.provider import default_model, small_model
from console.agents.untrusted import UNTRUSTED_DATA_NOTICE, wrap_untrusted
from console.demo.agents.steps import (
    NoResult,
    call_tool,
    escape_markdown,
    give_up,
    interleave,
    link,
    truncate_bytes,
)
from console.policy.answers import (
    find_links,
    parse_json_reply,
    strip_reasoning,
    unsourced_figures,
    unsourced_links,
)
from console.tools.context import current_task_context
from console.tools.fetch_page import fetch_page
from console.tools.web_search import web_search

MAX_QUERIES = 3
MAX_PAGES = 5
MAX_REWRITES = 2
MAX_PAGE_BYTES = 8000  # Three drafts from five such pages take about 40,000 tokens.
DUPLICATE_THRESHOLD = 0.8

PARSE_PROMPT = """\
You plan the research for an industry briefing. Do not write it. Reply with JSON alone:
{"queries": ["one to three short web searches that cover the latest request"], "choose_sources": false}
Set choose_sources to true only if the user asks to choose or review the sources."""

WRITE_PROMPT = f"""\
You write an industry briefing in Markdown, in the language of the request, in at most 500 words.
Give it a title, then two sections, each under a ## heading: a short summary, and the findings as a list.
End each finding with a Markdown link to the url of its source. Add no list of sources.
Use only what the sources say, and say so if they do not cover the request. Copy figures exactly as they \
are written; work out none yourself.
{UNTRUSTED_DATA_NOTICE}"""

_PLAN_SCHEMA = {
    "type": "object",
    "properties": {
        "queries": {"type": "array", "items": {"type": "string", "pattern": r"\S"}, "minItems": 1}
    },
    "required": ["queries"],
}


class Page(TypedDict):
    url: str
    title: str
    text: NotRequired[str]
    failure: NotRequired[str]


class BriefingInput(MessagesState):
    choose_sources: bool


class BriefingOutput(MessagesState):
    draft: str
    faults: list[str]


class BriefingState(BriefingInput, BriefingOutput):
    queries: list[str]
    asks: bool
    found: list[Page]
    fetched: Annotated[list[Page], operator.add]  # Each parallel branch appends its page.
    sources: list[Page]
    drafts: int
    problem: str


def recent_requests(state: BriefingState) -> str:
    """Join the last few user messages, because a follow-up such as "now only Europe" names no topic."""
    requests = [
        truncate_bytes(message.text, 2000)
        for message in state["messages"]
        if isinstance(message, HumanMessage)
    ]
    return "\n\n".join(requests[-3:])


def today() -> str:
    return f"Today is {current_task_context().now:%Y-%m-%d}."


def parse(state: BriefingState) -> dict[str, Any]:
    request = recent_requests(state)
    prompt = [SystemMessage(f"{PARSE_PROMPT}\n{today()}"), HumanMessage(request)]
    plan, faults = parse_json_reply(small_model().invoke(prompt, {"tags": [TAG_NOSTREAM]}).text, _PLAN_SCHEMA)
    if faults:
        plan = {"queries": [request]}  # Good enough, and cheaper than asking again.
    return {
        "queries": list(dict.fromkeys(query.strip()[:150] for query in plan["queries"]))[:MAX_QUERIES],
        "asks": bool(state.get("choose_sources")) or plan.get("choose_sources") is True,
        # The thread may hold an earlier briefing's work.
        "choose_sources": False,
        "fetched": Overwrite([]),
        "drafts": 0,
        "draft": "",
        "faults": [],
    }


def search(state: BriefingState) -> dict[str, Any]:
    results, problem = [], f"Nothing was found for: {'; '.join(state['queries'])}"
    for query in state["queries"]:
        try:
            results.append(call_tool(web_search, query=query)["results"])
        except NoResult as error:
            problem = f"The search failed. {error}"
    distinct: dict[object, Page] = {}
    for result in interleave(results):
        distinct.setdefault(page_key(result["url"]), Page(url=result["url"], title=result["title"]))
    return {"found": list(distinct.values())[:MAX_PAGES], "problem": "" if distinct else problem}


def page_key(url: str) -> object:
    """Return a key that is equal for all URLs of the same page."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return url
    query = frozenset(pair for pair in parse_qsl(parts.query) if not pair[0].startswith("utm_"))
    return parts.netloc.lower().removeprefix("www."), parts.path.rstrip("/"), query


def fetch_each(state: BriefingState) -> list[Send] | str:
    return [Send("fetch", page) for page in state["found"]] or "give_up"


def fetch(state: Page) -> dict[str, Any]:
    try:
        page = call_tool(fetch_page, url=state["url"])
    except NoResult as error:
        return {"fetched": [state | {"failure": str(error)}]}
    title = page["title"] or state["title"]
    return {
        "fetched": [Page(url=page["url"], title=title, text=truncate_bytes(page["text"], MAX_PAGE_BYTES))]
    }


def drop_duplicates(state: BriefingState) -> dict[str, Any]:
    sources: list[Page] = []
    for page in state["fetched"]:
        if "text" in page and not any(is_duplicate(page["text"], kept["text"]) for kept in sources):
            sources.append(page)
    problem = "" if sources else " ".join(["No page could be read.", *failures(state)])
    return {"sources": sources, "problem": problem}


def is_duplicate(one: str, other: str) -> bool:
    """Whether most word trigrams of the shorter text are in the longer, as with a reprint."""

    def trigrams(text: str) -> set[tuple[str, ...]]:
        words = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text.lower())
        return set(zip(words, words[1:], words[2:], strict=False)) or {tuple(words)}

    shorter, longer = sorted((trigrams(one), trigrams(other)), key=len)
    return len(shorter & longer) >= DUPLICATE_THRESHOLD * len(shorter)


def failures(state: BriefingState) -> list[str]:
    return [page["failure"] for page in state["fetched"] if "failure" in page]


def after_reading(state: BriefingState) -> str:
    return "give_up" if state["problem"] else "choose" if state["asks"] else "write"


def choose(state: BriefingState) -> dict[str, Any]:
    numbered = {str(number): page for number, page in enumerate(state["sources"], 1)}
    listed = {f"source {number}": f"{page['title']}\n{page['url']}" for number, page in numbered.items()}
    question = "Which sources shall the briefing use? Answer with their numbers, or approve to use all."
    while True:
        answer = interrupt({"question": question, **listed})
        if answer is True or str(answer).strip().lower() in ("all", "全部"):
            return {}
        if chosen := parse_numbers(answer, len(numbered)):
            return {"sources": [numbered[str(number)] for number in chosen]}
        question = f"That was not understood. Give only numbers from 1 to {len(numbered)}, such as: 1, 2"


def parse_numbers(answer: Any, maximum: int) -> list[int]:
    """Parse a plain list of numbers, or return []: "not 2" must not be read as 2, nor "1-3" as 1 and 3."""
    parts = re.sub(r"[\[\]'\",;.，、和]|\band\b", " ", str(answer)).split()
    if all(part.isdecimal() and len(part) < 3 and 1 <= int(part) <= maximum for part in parts):
        return sorted(set(map(int, parts)))
    return []


def write(state: BriefingState) -> dict[str, Any]:
    sources = wrap_untrusted(json.dumps(state["sources"], ensure_ascii=False))
    prompt: list[AnyMessage] = [
        SystemMessage(f"{WRITE_PROMPT}\n{today()}"),
        HumanMessage(f"{recent_requests(state)}\n\n{sources}"),
    ]
    if state["faults"]:
        fix_request = "\n".join(["Write the whole briefing again, and mend these faults:", *state["faults"]])
        prompt += [
            AIMessage(truncate_bytes(state["draft"], MAX_PAGE_BYTES) or "(empty)"),
            HumanMessage(fix_request),
        ]
    draft = strip_reasoning(default_model().invoke(prompt).text)
    # Models often wrap the whole document in a code block, which would render it as code.
    draft = re.sub(r"\A```(?:markdown|md)?\n(.*)\n```\Z", r"\1", draft, flags=re.DOTALL)
    return {"draft": draft, "drafts": state["drafts"] + 1}


def check(state: BriefingState) -> dict[str, Any]:
    draft, sources = state["draft"], state["sources"]
    source_text = "\n".join(
        [recent_requests(state), today(), *(f"{page['title']}\n{page['text']}" for page in sources)]
    )
    faults = unsourced_links(draft, " ".join(page["url"] for page in sources)) + unsourced_figures(
        draft, source_text
    )
    if len(re.findall(r"^#{2,3} ", draft, re.MULTILINE)) < 2:
        faults.append("It needs a summary and findings, each under a ## heading.")
    if not find_links(draft):
        faults.append("It links to no source.")
    problem = ""
    if faults and state["drafts"] > MAX_REWRITES:
        problem = " ".join([f"The briefing failed its check after {MAX_REWRITES} rewrites.", *faults])
    return {"faults": faults, "problem": problem}


def after_check(state: BriefingState) -> str:
    return "give_up" if state["problem"] else "write" if state["faults"] else "deliver"


def deliver(state: BriefingState) -> dict[str, Any]:
    lines = [state["draft"], "", "## Sources", ""]
    lines += [f"- {link(page['title'], page['url'])}" for page in state["sources"]]
    if failed := failures(state):
        lines += ["", "## Not read", "", *(f"- {escape_markdown(why)}" for why in failed)]
    return {"messages": [AIMessage("\n".join(lines))]}


def build() -> Pregel:
    graph = StateGraph(BriefingState, input_schema=BriefingInput, output_schema=BriefingOutput)
    for node in (parse, search, fetch, drop_duplicates, choose, write, check, deliver):
        graph.add_node(node)
    graph.add_node(give_up, input_schema=BriefingState)
    graph.add_edge(START, "parse")
    graph.add_edge("parse", "search")
    graph.add_conditional_edges("search", fetch_each, ["fetch", "give_up"])
    graph.add_edge("fetch", "drop_duplicates")
    graph.add_conditional_edges("drop_duplicates", after_reading, ["choose", "write", "give_up"])
    graph.add_edge("choose", "write")
    graph.add_edge("write", "check")
    graph.add_conditional_edges("check", after_check, ["write", "deliver", "give_up"])
    graph.add_edge("deliver", END)
    return graph.compile(name="industry_briefing")
