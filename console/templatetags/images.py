"""Draws an image that a tool returned and that is too small to be stored apart, so that it has no link."""

from base64 import b64encode
from collections.abc import Callable
from typing import Any

from django import template
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from console.policy.attachments import decode_image, image_type
from console.protocol.leaves import map_leaves

register = template.Library()


class EncodedImage(str):
    """An image's base64 or `data:` URL. It stays a text, for whatever cannot draw it."""

    content: bytes


@register.filter
def with_images(value: Any) -> Any:
    """Mark a value's images."""
    return map_leaves(value, _marked)


def _marked(text: str) -> str:
    if not (content := decode_image(text)):
        return text
    image = EncodedImage(text)
    image.content = content
    return image


def render_image(image: EncodedImage, draw_text: Callable[[], SafeString]) -> SafeString:
    about = _("An image of %(size)s.") % {"size": filesizeformat(len(image.content))}
    # The type comes from the bytes, never from what the tool declares.
    media_type = image_type(image.content)
    # The text stays in reach: only its beginning is known to be an image.
    return format_html(
        '<div class="preview"><p class="preview-note">{about} <a class="link" href="{url}" download="{name}">'
        '{download}</a></p><img src="{url}" alt="{about}"></div>'
        '<details class="more"><summary>{as_text}</summary>{text}</details>',
        about=about,
        url=f"data:{media_type};base64,{b64encode(image.content).decode()}",
        name=media_type.replace("/", "."),
        download=_("Download it"),
        as_text=_("As base64"),
        text=draw_text(),
    )
