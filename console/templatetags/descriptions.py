"""Draws Markdown for someone who must decide on it, so nothing in the source may be hidden or disguised.

A model can write any part of a description. Whatever Markdown would swallow is shown, or else the whole text is
shown as it is.
"""

import re
from collections.abc import Iterator, Sequence
from inspect import cleandoc
from typing import Any

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.common.normalize_url import normalizeLink
from markdown_it.token import Token

from console.protocol.large_values import read_preview
from console.templatetags.marks import mark_invisible
from console.templatetags.values import render_text

_MAX_CHARACTERS = 50_000
_MAX_COLUMNS = 8  # More would not fit on a card.
_PUNCTUATION_AND_SPACES = re.compile(r"[\t\n\r -/:-@\[-`{-~]")
_BEFORE_EMPHASIS = re.compile(r"(?:^|[\s(\[]|[^\x00-\x7f“‘])\Z")
_TAGS = {
    *("p", "br", "hr", "h3", "blockquote", "pre", "code", "small", "em", "strong", "mark", "a"),
    *("ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td"),
}
_ATTRIBUTES = {"a": {"href", "target"}, "li": {"value"}, "ul": {"data-marker"}, "mark": {"class", "title"}}


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url  # As it was written, so that it can be compared with the source.


# Each of these rules drops characters, or turns them into others.
_parser = _Parser("js-default", {"html": False, "breaks": True, "maxNesting": 12}).disable(
    ["image", "reference", "autolink", "entity", "escape", "strikethrough", "lheading"]
)


def render_description(text: str) -> SafeString:
    if len(text) > _MAX_CHARACTERS or read_preview(text):
        return render_text(text)
    tokens = _parser.parse(source := cleandoc(text))
    drawn = "".join(_texts(tokens))
    has_lost_words = _PUNCTUATION_AND_SPACES.sub("", drawn) != _PUNCTUATION_AND_SPACES.sub("", text)
    if has_lost_words or _is_too_wide(tokens) or _swallows_marks(tokens, re.split(r"\r\n?|\n", source)):
        return render_text(text)
    html = nh3.clean(
        "".join(_html(tokens)), tags=_TAGS, attributes=_ATTRIBUTES, url_schemes={"http", "https", "mailto"}
    )
    return format_html('<div class="markdown description">{}</div>', mark_safe(html))


def _texts(tokens: Sequence[Token]) -> Iterator[str]:
    """Yield all the text that `_html` draws, in order."""
    link: dict[str, Any] = {}
    for token in tokens:
        if token.children is not None:
            yield from _texts(token.children)
        elif token.type == "link_open":
            link = token.attrs
        elif token.type == "link_close":
            yield f"{link['href']} {link.get('title', '')}"
        else:
            yield token.info + token.content  # `info` is a list item's number, or a code block's language.


def _is_too_wide(tokens: Sequence[Token]) -> bool:
    columns = 0
    for token in tokens:
        columns = 0 if token.type == "tr_open" else columns + (token.type == "th_open")
        if columns > _MAX_COLUMNS:
            return True
    return False


def _swallows_marks(tokens: Sequence[Token], lines: list[str]) -> bool:
    """Whether a line such as `* * * * *` becomes a rule, or a table's row has more cells than are drawn."""
    columns = 0
    for token in tokens:
        line = lines[token.map[0]].strip() if token.map else ""
        cells = len(re.split(r"(?<!\\)\|", line.removeprefix("|").removesuffix("|")))
        if token.type == "table_open":
            columns = cells
        elif (token.type == "tr_open" and cells > columns) or (token.type == "hr" and line.strip("-")):
            return True
    return False


def _html(tokens: Sequence[Token]) -> Iterator[str]:
    closings: list[str] = []
    for index, token in enumerate(tokens):
        if token.children is not None:
            yield from _html(token.children)
        elif token.nesting == 1:
            opening, closing = _element(tokens, index)
            closings.append(closing)
            yield opening
        elif token.nesting == -1:
            yield closings.pop()
        elif token.type in ("fence", "code_block"):
            if token.info:
                yield format_html("<small>{}</small>", mark_invisible(token.info))
            yield format_html("<pre><code>{}</code></pre>", mark_invisible(token.content))
        elif token.type == "code_inline":
            yield format_html("<code>{}</code>", mark_invisible(token.content))
        elif token.tag:
            yield f"<{token.tag}>"
        else:
            yield mark_invisible(re.sub("[ \t]+", " ", token.content))


def _element(tokens: Sequence[Token], index: int) -> tuple[str, str]:
    """Return the HTML before and after the content of the element that this token opens."""
    token = tokens[index]
    if token.hidden:
        return "", ""
    if token.type == "link_open":
        return _link(str(token.attrs["href"]), str(token.attrs.get("title", "")))
    if token.type == "bullet_list_open":  # It may be a sign: of an amount, or in a diff.
        return format_html('<ul data-marker="{}">', token.markup), "</ul>"
    if token.type == "heading_open":
        return "<h3>", "</h3>"  # Never above the card's own.
    if token.type == "list_item_open" and token.info:
        return f'<li value="{int(token.info)}">', "</li>"  # Markdown would number them anew.
    if token.tag in ("em", "strong") and not _is_emphasis(tokens, index):
        return token.markup, token.markup
    return f"<{token.tag}>", f"</{token.tag}>"


def _link(url: str, title: str) -> tuple[str, str]:
    """A link's words stay plain text. Only its address, in the ASCII that a browser would use, is a link."""
    real, titled = normalizeLink(url), mark_invisible(f" “{title}”" if title else "")
    if not re.match("(?i)https?://|mailto:", real):  # Perhaps code, such as `x[0](-1)`.
        return "[", format_html("]({}{})", mark_invisible(url), titled)
    return "", format_html(' (<a href="{0}" target="_blank">{0}</a>{1})', real, titled)


def _is_emphasis(tokens: Sequence[Token], index: int) -> bool:
    """Not in `2*3*4`, `logs/*/old/*`, `count(*), sum(*)` or `__init__`, where the marks are the meaning."""
    before = tokens[index - 1].content[-1:] if index else ""
    first = next((token for token in tokens[index + 1 : index + 5] if token.content), None)
    starts_a_word = first is not None and (first.type != "text" or not re.match(r"[).,/]", first.content))
    return tokens[index].markup != "__" and starts_a_word and bool(_BEFORE_EMPHASIS.search(before))
