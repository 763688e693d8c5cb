"""The stand-in's rules for the briefing and the watch. It cannot write, so it quotes."""

import json
import re

from console.demo.agents.competitor_watch import OVERVIEW_PROMPT
from console.demo.agents.industry_briefing import PARSE_PROMPT, WRITE_PROMPT
from console.demo.agents.steps import link
from console.demo.stand_in.chat import Reply, Request, unwrap_untrusted

_CHOOSE_SOURCES = re.compile(
    r"[,.;]?\s*(and )?let me (choose|pick|review).*|，?(让我|我来)选.*", re.IGNORECASE
)
_OPENING = re.compile(r"^.*?\bbrief\w*(?: me)? (?:on|about) ", re.IGNORECASE)


def answer(request: Request) -> Reply | None:
    system, user_text = request.system, "".join(request.texts("user")[:1])
    if system.startswith(PARSE_PROMPT):
        plan = {"queries": [_topic(user_text)], "choose_sources": bool(_CHOOSE_SOURCES.search(user_text))}
        return Reply(json.dumps(plan, ensure_ascii=False))
    if system.startswith(WRITE_PROMPT):
        return Reply(_briefing(user_text))
    if system == OVERVIEW_PROMPT:
        return Reply(f"The first of the new items is “{unwrap_untrusted(user_text).splitlines()[0]}”.")
    return None


def _topic(user_text: str) -> str:
    return _CHOOSE_SOURCES.sub("", _OPENING.sub("", user_text.partition("\n")[0])).strip(" .") or user_text


def _briefing(user_text: str) -> str:
    findings = [
        f"- {_first_sentence(page['text'])} {link(page['title'], page['url'])}"
        for page in json.loads(unwrap_untrusted(user_text))
    ]
    summary = "The demo's stand-in cannot write a summary. It quotes the first sentence of each source."
    return "\n".join([f"# Briefing: {_topic(user_text)}", "## Summary", summary, "## Findings", *findings])


def _first_sentence(markdown: str) -> str:
    prose = " ".join(line for line in markdown.splitlines() if not line.startswith("#"))
    without_links = re.sub(r"\]\([^)]*\)|\[|https?://\S+", "", prose)
    return re.split(r"(?<=[.!?])\s|(?<=。)", without_links.strip(), maxsplit=1)[0]
