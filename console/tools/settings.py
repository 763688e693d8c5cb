"""Reads a built-in tool's settings.

Each read closes the database connection: tools run in LangGraph's threads, where nothing else releases it.
"""

from typing import TypeVar

from django.db import connection
from django.db.models import QuerySet
from langchain_core.tools import ToolException

from console.models import Channel, Database, WebAccess
from console.process_state import this_process

Row = TypeVar("Row", Channel, Database)


def web_access() -> WebAccess:
    try:
        access = WebAccess.current()
    finally:
        connection.close()
    access.sample_origin = this_process.sample_web_url
    access.search_url = access.search_url or access.sample_origin
    return access


def channel_named(name: str) -> Channel:
    try:
        fallback, channels = this_process.fallback_channel, Channel.objects.filter(agents_may_send=True)
        if fallback and name in ("", fallback.name) and not channels.exists():
            return fallback
        return pick_by_name(channels, name)
    finally:
        connection.close()


def load_rows(rows: QuerySet[Row]) -> list[Row]:
    try:
        found = list(rows)
    finally:
        connection.close()
    if not found:
        raise ToolException(f"No {rows.model._meta.model_name} is open to agents. An admin can set one up.")
    return found


def pick_by_name(rows: QuerySet[Row], name: str) -> Row:
    """Return the row of that name or, without a name, the only row."""
    found = load_rows(rows)
    if len(named := [row for row in found if name in ("", row.name)]) != 1:
        raise ToolException(
            f"The {rows.model._meta.model_name} must be one of: {', '.join(map(str, found))}."
        )
    return named[0]
