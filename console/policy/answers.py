"""Checks of an agent's answer. Each error is a sentence that the model can act on."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from console.policy.schemas import validation_error

_LINK = re.compile(r"https?://[!#-&*-;=?-Z\\^-z~]+(?:\([^\s()]*\)[!#-&*-;=?-Z\\^-z~]*)*")
_FIGURE = re.compile(r"(?<![A-Za-z\d.])\d+(?:,\d{3}(?!\d))*(?:\.\d+)?", re.ASCII)
_NUMBERING = re.compile(r"^[\s#>*-]*\d+[.)]\s|\[\d+\]", re.MULTILINE)
_CODE_FENCE = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL | re.IGNORECASE)
_MAX_LISTED = 10


def strip_reasoning(reply: str) -> str:
    return reply.rpartition("</think>")[2].strip()


def parse_json_reply(text: str, schema: dict[str, Any]) -> tuple[Any, list[str]]:
    """Return the JSON in a reply, and its errors. It may be in a code fence or surrounded by prose."""
    text = strip_reasoning(text)
    fenced = None if text.startswith("{") else _CODE_FENCE.search(text)
    text = fenced[1] if fenced else text
    try:
        value = json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))[0]
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError) as error:
        return None, [f"It is not valid JSON: {error}."]
    problem = validation_error(value, schema)
    return value, [f"It does not fit the schema: {problem}"] if problem else []


def missing_sections(text: str, sections: Iterable[str]) -> list[str]:
    def has_heading(title: str) -> bool:
        heading = rf"^[ \t#*_\d.)]*{re.escape(title)}[ \t*_]*([:：]|$)"
        return bool(re.search(heading, text, re.IGNORECASE | re.MULTILINE))

    return [f"It has no section headed “{title}”." for title in sections if not has_heading(title)]


def unsourced_links(text: str, sources: str) -> list[str]:
    known = set(find_links(sources))
    return _unsourced_errors("links", [link for link in find_links(text) if link not in known])


def unsourced_figures(text: str, sources: str) -> list[str]:
    """1,200.50 and 1200.5 are the same figure. List numbering and digits in links are ignored."""
    known = {Decimal(figure.replace(",", "")) for figure in _FIGURE.findall(sources)}
    figures = _FIGURE.findall(_NUMBERING.sub(" ", _LINK.sub(" ", text)))
    return _unsourced_errors(
        "figures", [figure for figure in figures if Decimal(figure.replace(",", "")) not in known]
    )


def find_links(text: str) -> list[str]:
    # In JSON text, a backslash escape marks the end of the link.
    return [link.partition("\\")[0].partition("#")[0].rstrip(".,;:!?*`/") for link in _LINK.findall(text)]


def _unsourced_errors(what: str, found: list[str]) -> list[str]:
    listed = ", ".join(list(dict.fromkeys(found))[:_MAX_LISTED])
    return [f"These {what} appear in no tool result: {listed}. Correct or remove them."] if found else []
