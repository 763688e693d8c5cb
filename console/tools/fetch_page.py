import re
from typing import Annotated, Any

import webencodings
from langchain_core.tools import ToolException, tool
from pydantic import Field

from console.tools.settings import web_access
from console.tools.web import Download, download

_MAX_CHARACTERS = 20_000
_HTML_TYPES = ("text/html", "application/xhtml+xml", "")
_DECLARED_CHARSET = re.compile(rb"""(?i)<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""")
_TEXT_TYPES = re.compile(r"text/.*|application/(.*\+)?(json|xml)")


@tool
def fetch_page(url: Annotated[str, Field(description="The page's whole address.")]) -> dict[str, Any]:
    """Fetch a web page, and give its title and main text."""
    import trafilatura

    def read(response: Download) -> dict[str, Any]:
        if response.content_type not in _HTML_TYPES and not _TEXT_TYPES.fullmatch(response.content_type):
            raise ToolException(f"{response.url} is {response.content_type[:60]}, not a page of text.")
        title, text = "", _decode_body(response)
        if response.content_type in _HTML_TYPES and (tree := trafilatura.load_html(text)) is not None:
            title = " ".join(tree.findtext(".//title", "").split())[:200]
            text = trafilatura.extract(tree, response.url, output_format="markdown", include_links=True) or ""
        if not text.strip():
            raise ToolException(f"{response.url} has no text. It may need JavaScript.")
        truncated = len(text) > _MAX_CHARACTERS
        return {"url": response.url, "title": title, "text": text[:_MAX_CHARACTERS], "truncated": truncated}

    return download(url, web_access(), read)


def _decode_body(response: Download) -> str:
    """Decode by the page's byte order mark, header or markup, or else as UTF-8."""
    declared = (
        _DECLARED_CHARSET.search(response.body[:4096]) if response.content_type != "text/plain" else None
    )
    label = response.charset or (declared[1].decode() if declared else "")
    return webencodings.decode(response.body, webencodings.lookup(label) or webencodings.UTF8)[0]
