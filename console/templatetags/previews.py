"""Draws a preview: its reference as words and a link, and an image in base64 as that image."""

import re
from collections.abc import Callable

from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from console.policy.attachments import encoded_image_type
from console.protocol.large_values import PREFIX, REFERENCE, Preview

_ENDING_IN_JSON = re.compile(rf'(?<=…)\\n{REFERENCE.pattern}(?=")')


def render_preview(preview: Preview, draw_start: Callable[[], SafeString]) -> SafeString:
    """The note comes first, so that it is seen without scrolling. An image is drawn in place of its base64."""
    if encoded_image_type(preview.start):
        return _image(preview)
    return format_html('<div class="preview">{}{}</div>', _note(preview), draw_start())


def _image(preview: Preview) -> SafeString:
    # The text stays in reach: only its beginning is known to be an image.
    return format_html(
        '<div class="preview"><p class="preview-note">{about} <a class="link" href="{url}" download>{download}</a>'
        ' · {text}</p><a href="{url}"><img src="{url}" alt="{about}" loading="lazy"></a></div>',
        about=_("An image of %(size)s.") % {"size": filesizeformat(preview.size * 3 // 4)},
        url=reverse("admin:value", args=[preview.digest], query={"as": "image"}),
        download=_("Download it"),
        text=_link(preview.digest, _("As base64")),
    )


def _note(preview: Preview) -> SafeString:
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
