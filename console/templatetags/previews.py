"""Draws the reference that ends a preview as words and a link."""

import re
from collections.abc import Callable

from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from console.protocol.large_values import PREFIX, REFERENCE, Preview

_ENDING_IN_JSON = re.compile(rf'(?<=…)\\n{REFERENCE.pattern}(?=")')


def preview_note(preview: Preview) -> SafeString:
    size = filesizeformat(preview.size)
    return format_html(
        '<p class="preview-note">{} {}</p>',
        _("This is only the beginning. The whole has %(size)s.") % {"size": size},
        _link(preview.digest, _("Download it")),
    )


def json_with_links(text: str, draw: Callable[[str], str] = str) -> SafeString:
    """`draw` takes each stretch of the JSON between two references."""
    parts, end = [], 0
    for found in _ENDING_IN_JSON.finditer(text) if PREFIX in text else ():
        words = _("Download all %(size)s") % {"size": filesizeformat(int(found["size"]))}
        parts += [draw(text[end : found.start()]), _link(found["digest"], words)]
        end = found.end()
    return format_html_join("", "{}", zip([*parts, draw(text[end:])]))


def _link(digest: str, words: str) -> SafeString:
    return format_html('<a class="link" href="{}">{}</a>', reverse("admin:value", args=[digest]), words)
