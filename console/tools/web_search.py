import json
from typing import Annotated, Any

import httpx
from langchain_core.tools import ToolException, tool
from pydantic import Field

from console.tools.settings import web_access
from console.tools.web import Download, download, plain_text


@tool
def web_search(
    query: Annotated[str, Field(min_length=1, max_length=150, description="What to search for.")],
    limit: Annotated[int, Field(ge=1, le=20, description="The most results to give.")] = 8,
) -> dict[str, Any]:
    """Search the web. Each result has a title, an address and a snippet."""
    access = web_access()
    if not access.search_url:
        raise ToolException("No search server is set. An admin can name one under Web access.")
    server = httpx.URL(access.search_url)
    path = server.path.rstrip("/").removesuffix("/search") + "/search"
    url = server.copy_with(path=path).copy_merge_params({"q": query, "format": "json"})
    return {"results": download(str(url), access, _parse_results, trusted=True)[:limit]}


def _parse_results(response: Download) -> list[dict[str, str]]:
    try:
        found = json.loads(response.body)
        results = [
            {
                "title": plain_text(result.get("title"), 200),
                "url": str(result["url"]),
                "snippet": plain_text(result.get("content"), 500),
                "published": plain_text(result.get("publishedDate"), 40),
            }
            for result in found["results"]
            if result.get("url")
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ToolException("The search server did not answer with SearXNG's JSON.") from error
    if not results and (down := found.get("unresponsive_engines")):
        raise ToolException(f"Nothing was found, and these engines did not answer: {str(down)[:300]}")
    return results
