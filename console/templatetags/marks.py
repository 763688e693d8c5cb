"""Draws a red mark in place of what a reader would miss in a text."""

from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from console.policy.invisible import split_invisible


def mark_invisible(text: Any, *, allow_layout: bool = False) -> SafeString:
    """Render text with a visible marker for each invisible or bidi control character, and for long blanks."""
    split = split_invisible(str(text), allow_layout=allow_layout)
    pieces = (render_mark(piece) if marked else piece for piece, marked in split)
    return format_html_join("", "{}", zip(pieces))


def render_mark(name: str) -> SafeString:
    return format_html('<mark class="unseen" title="{}">{}</mark>', _("Hidden characters"), name)
