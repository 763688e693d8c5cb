"""Helpers shared by the agents' graphs."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain, zip_longest
from typing import Any, TypeVar
from urllib.parse import quote

from langchain_core.tools import BaseTool
from langgraph.types import interrupt

T = TypeVar("T")


class NoResult(Exception):
    """A tool gave no result. The message is its error."""


class NotRun(NoResult):
    """A tool did not run. The message is what a person or a rule answered instead."""


def call_tool(tool: BaseTool, **args: Any) -> dict[str, Any]:
    """Call a tool that returns a dict. A rejected, answered or shadow call returns text: raise `NotRun`."""
    try:
        result = tool.invoke(args)
    except Exception as error:  # A pause for approval is not an Exception, so it propagates.
        raise NoResult(str(error) or type(error).__name__) from error
    if not isinstance(result, dict):
        raise NotRun(str(result))
    return result


def give_up(state: Mapping[str, Any]) -> None:
    interrupt({"type": "give_up", "reason": state["problem"]})


def truncate_bytes(text: str, max_bytes: int) -> str:
    """Truncate by bytes, which track tokens more closely than characters do in Chinese."""
    encoded = text.encode(errors="replace")
    return text if len(encoded) <= max_bytes else encoded[:max_bytes].decode(errors="ignore") + "…"


def interleave(lists: Iterable[list[T]]) -> list[T]:
    """Take the first item of each list, then the second of each, so that no list crowds out the others."""
    return [item for item in chain.from_iterable(zip_longest(*lists)) if item is not None]


def escape_markdown(text: str) -> str:
    """Escape Markdown, so that text from a site is never rendered as markup."""
    return re.sub(r"([\\`*_\[\]<>])", r"\\\1", " ".join(text.split()))


def link(title: str, url: str) -> str:
    address = re.sub(r"[\s()<>\\]", lambda found: quote(found[0]), url)
    return f"[{escape_markdown(title or url)}]({address})"
