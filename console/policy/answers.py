"""Checks of an agent's answer. Each fault is a sentence that the model can act on."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from console.policy.schemas import misfit

_LINK = re.compile(r"https?://[!#-&*-;=?-Z\\^-z~]+(?:\([^\s()]*\)[!#-&*-;=?-Z\\^-z~]*)*")
_FIGURE = re.compile(r"(?<![A-Za-z\d.])\d+(?:,\d{3}(?!\d))*(?:\.\d+)?", re.ASCII)
_NUMBERING = re.compile(r"^[\s#>*-]*\d+[.)]\s|\[\d+\]", re.MULTILINE)
_FENCED = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL | re.IGNORECASE)
_MOST_NAMED = 10


def without_thoughts(reply: str) -> str:
    return reply.rpartition("</think>")[2].strip()


def read_json(text: str, schema: dict[str, Any]) -> tuple[Any, list[str]]:
    """The JSON in a reply, which may stand in a code fence or among sentences, and its faults."""
    text = without_thoughts(text)
    fenced = None if text.startswith("{") else _FENCED.search(text)
    text = fenced[1] if fenced else text
    try:
        value = json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))[0]
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError) as error:
        return None, [f"It is not valid JSON: {error}."]
    problem = misfit(value, schema)
    return value, [f"It does not fit the schema: {problem}"] if problem else []


def missing_sections(text: str, sections: Iterable[str]) -> list[str]:
    def has(title: str) -> bool:
        heading = rf"^[ \t#*_\d.)]*{re.escape(title)}[ \t*_]*([:：]|$)"
        return bool(re.search(heading, text, re.IGNORECASE | re.MULTILINE))

    return [f"It has no section headed “{title}”." for title in sections if not has(title)]


def unsourced_links(text: str, sources: str) -> list[str]:
    known = set(links_in(sources))
    return _named("links", [link for link in links_in(text) if link not in known])


def unsourced_figures(text: str, sources: str) -> list[str]:
    """1,200.50 and 1200.5 are one figure. A list's numbers, and the digits in a link, are none."""
    known = {Decimal(figure.replace(",", "")) for figure in _FIGURE.findall(sources)}
    figures = _FIGURE.findall(_NUMBERING.sub(" ", _LINK.sub(" ", text)))
    return _named("figures", [figure for figure in figures if Decimal(figure.replace(",", "")) not in known])


def links_in(text: str) -> list[str]:
    # In JSON, a backslash begins what follows the link.
    return [link.partition("\\")[0].partition("#")[0].rstrip(".,;:!?*`/") for link in _LINK.findall(text)]


def _named(what: str, found: list[str]) -> list[str]:
    listed = ", ".join(list(dict.fromkeys(found))[:_MOST_NAMED])
    return [f"These {what} appear in no tool result: {listed}. Correct or remove them."] if found else []
