import io
import time
from typing import Annotated, Any

from langchain_core.tools import ToolException, tool
from pydantic import Field

from console.tools.settings import web_access
from console.tools.web import Download, download, plain_text


@tool
def read_feed(
    url: Annotated[str, Field(description="The address of an RSS or Atom feed.")],
    limit: Annotated[int, Field(ge=1, le=50, description="The most entries to give.")] = 20,
) -> dict[str, Any]:
    """Read the newest entries of an RSS or Atom feed."""
    import feedparser

    def read(response: Download) -> dict[str, Any]:
        charset = f"; charset={response.charset}" if response.charset else ""
        headers = {"content-location": response.url, "content-type": f"application/xml{charset}"}
        # As a stream, because feedparser would take bytes for the name of a file.
        feed = feedparser.parse(io.BytesIO(response.body), response_headers=headers)
        if not feed.get("version"):
            raise ToolException(f"{response.url} is not an RSS or Atom feed.")
        newest = sorted(feed.entries, key=_published, reverse=True)[:limit]
        return {"title": plain_text(feed.feed.get("title"), 200), "entries": list(map(_entry, newest))}

    return download(url, web_access(), read)


def _published(entry: Any) -> str:
    at = entry.get("published_parsed") or entry.get("updated_parsed")
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", at) if at else ""


def _entry(entry: Any) -> dict[str, str]:
    return {
        "title": plain_text(entry.get("title"), 200),
        "url": entry.get("link", ""),
        "snippet": plain_text(entry.get("summary"), 500),
        "published": _published(entry),
    }
