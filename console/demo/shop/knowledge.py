"""The demo shop's knowledge base: a Markdown file, with an article under each heading."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated

from langchain_core.tools import ToolException, tool
from pydantic import Field

_ARTICLES = Path(__file__).with_name("shop_articles.md")


@tool
def search_knowledge(
    query: Annotated[str, Field(max_length=300, description="A few keywords, in English.")],
) -> list[dict[str, str]]:
    """Search the shop's articles on its products, shipping, returns and warranty."""
    articles = re.findall(r"^# ([^\n]+)\s+(.*?)\s*(?=^# |\Z)", _ARTICLES.read_text("utf-8"), re.M | re.S)
    any_word = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query)) or '""'
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE article USING fts5(title, text, tokenize=porter)")
        index.executemany("INSERT INTO article VALUES (?, ?)", articles)
        best = index.execute("SELECT * FROM article(?) ORDER BY bm25(article, 5) LIMIT 3", [any_word])
        found = [{"title": title, "text": text} for title, text in best]
    if not found:
        raise ToolException("No article has any of these words.")
    return found


search_knowledge.handle_tool_error = True
