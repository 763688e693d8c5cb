"""Finds the files in a graph's input, in the forms that LangChain and the providers give them."""

import base64
import json
import mimetypes
import re
import string
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from console.errors import TooLarge
from console.policy.limits import ATTACHMENT_BYTES, ATTACHMENTS
from console.protocol.attachments import REFERENCE, reference_to

BASE64_BYTES = f"{string.ascii_letters}{string.digits}+/-_\r\n".encode()

_DATA_URL = re.compile(r"data:([^,;]{0,200})(?:;[^,;]{0,300}){0,5};base64,", re.IGNORECASE)
_TYPE_KEYS = ("mime_type", "media_type", "mimeType")
# Raster images only: a browser runs the scripts of an SVG.
_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
# Under a key of the graph's own, only its first bytes tell a file from a long text without spaces.
_OTHER_FILES = re.compile(
    rb"%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0|RIFF|ID3|OggS|fLaC|II\*\0|MM\0\*|....ftyp", re.DOTALL
)
_MIN_UNDECLARED_CHARACTERS = 1000


@dataclass(frozen=True)
class File:
    digest: str
    size: int
    name: str
    media_type: str  # As the sender declared it, if at all.


def size_limit_text() -> str:
    return _("A task's files may be at most %(most)s MB together.") % {"most": ATTACHMENT_BYTES >> 20}


def detach_files(value: Any) -> tuple[Any, dict[str, str]]:
    """Return the input with references in place of its files, and their base64 texts by digest."""
    contents: dict[str, str] = {}

    def detach(text: str, name: str, media_type: str) -> str:
        if REFERENCE.fullmatch(text):
            return text
        match = REFERENCE.fullmatch(reference_to(text))
        assert match is not None
        contents[match["digest"]] = text
        return match[0]

    detached = _map_files(value, detach)
    if len(files_in(detached)) > ATTACHMENTS:
        raise TooLarge(_("A task may have at most %(most)s files.") % {"most": ATTACHMENTS}, field="input")
    # The graph also gets the file for a reference inside a text.
    if sum(int(match["size"]) for match in REFERENCE.finditer(json.dumps(detached))) > ATTACHMENT_BYTES:
        raise TooLarge(size_limit_text(), field="input")
    return detached, contents


def files_in(value: Any) -> list[File]:
    """List the files of a stored input, in order. One that occurs twice is listed twice."""
    files: list[File] = []

    def collect(text: str, name: str, media_type: str) -> str:
        if match := REFERENCE.fullmatch(text):
            name = name or f"file-{len(files) + 1}{mimetypes.guess_extension(media_type) or ''}"
            files.append(File(match["digest"], int(match["size"]), name[:255], media_type[:200]))
        return text

    _map_files(value, collect)
    return files


def size_in_json(value: Any) -> int:
    """Return the most bytes that the contents of a value's files can have taken in a JSON body."""
    sizes: list[int] = []

    def measure(text: str, name: str, media_type: str) -> str:
        sizes.append(len(text) + sum(map(text.count, "/\r\n")) + 5 * text.count("+"))  # .NET escapes a plus.
        return text

    _map_files(value, measure)
    return sum(sizes)


def message_with_files(text: str, files: list[tuple[str, str, bytes]]) -> dict[str, Any]:
    """Return a user's message in LangChain's standard blocks. Each file is a name, a media type and its bytes."""
    blocks: list[dict[str, str]] = [{"type": "text", "text": text}] if text.strip() else []
    for name, declared, content in files:
        image = image_type(content)
        media_type = image or mimetypes.guess_type(name)[0] or declared or "application/octet-stream"
        kind = (
            "image"
            if image
            else next((one for one in ("audio", "video") if media_type.startswith(one)), "file")
        )
        encoded = base64.b64encode(content).decode()
        blocks.append({"type": kind, "base64": encoded, "mime_type": media_type, "filename": name})
    return {"role": "user", "content": blocks if files else text}


def decode(base64_text: str) -> bytes:
    """Takes either alphabet, with or without padding and line breaks."""
    return base64.b64decode(f"{base64_text}==", altchars=b"-_")


def first_bytes(base64_text: str) -> bytes:
    return decode(base64_text[:16])


def image_type(content: bytes) -> str:
    """Return the media type if the bytes are an image that a page may show, and else ""."""
    return next((name for name, start in _IMAGES.items() if start.match(content)), "")


def encoded_image_type(start: str) -> str:
    """As `image_type`, for the beginning of a base64 text or of a `data:` URL, whatever type that declares."""
    content = _without_data_url(start)
    is_base64 = content.isascii() and not content.encode().translate(None, BASE64_BYTES)
    head = content[:16]
    return image_type(first_bytes(head)) if is_base64 and len(head) == 16 and _is_content(head) else ""


def decode_image(text: str) -> bytes:
    """Return the bytes of a base64 text or a `data:` URL if a page may show them, and else nothing."""
    content = _without_data_url(text)
    return decode(content) if encoded_image_type(content[:16]) and _is_content(content) else b""


def _without_data_url(text: str) -> str:
    return text[url.end() :] if (url := _DATA_URL.match(text)) else text


def _map_files(value: Any, change: Callable[[str, str, str], str], key: str = "", name: str = "") -> Any:
    """`change` takes a file's base64 text or reference, its name and its media type."""
    if isinstance(value, list):
        return [_map_files(item, change, key) for item in value]
    if isinstance(value, dict):
        name, (content_key, media_type) = _name_of(value) or name, _declared_content(value, key)
        return {
            inner: change(item, name, media_type)
            if inner == content_key and isinstance(item, str) and _is_content(item)
            else _map_files(item, change, inner, name)
            for inner, item in value.items()
        }
    if not isinstance(value, str):
        return value
    if url := _DATA_URL.match(value):
        content = value[url.end() :]
        return url[0] + change(content, name, url[1]) if _is_content(content) else value
    return change(value, name or key, "") if REFERENCE.fullmatch(value) or _looks_like_file(value) else value


def _declared_content(block: dict[str, Any], key: str) -> tuple[str | None, str]:
    """Return the key under which a content block has base64, if it has, and its media type."""
    media_type = next((block[name] for name in _TYPE_KEYS if isinstance(block.get(name), str)), "")
    if key == "input_audio":
        return "data", f"audio/{block.get('format')}"
    if media_type and "base64" in block:
        return "base64", media_type
    if media_type and "text" not in (block.get("type"), block.get("source_type")):
        return "data", media_type
    return ("file_data" if "filename" in block else None), media_type


def _name_of(block: dict[str, Any]) -> str:
    holders = (one for one in (block, block.get("extras"), block.get("metadata")) if isinstance(one, dict))
    names = [
        *(one.get("filename") for one in holders),
        block.get("type") == "document" and block.get("title"),
    ]
    return next((name for name in names if name and isinstance(name, str)), "")


def _is_content(text: str) -> bool:
    if REFERENCE.fullmatch(text):
        return True
    if not text.isascii() or (digits := text.rstrip("=\r\n")).encode().translate(None, BASE64_BYTES):
        return False
    count = len(digits) - sum(map(digits.count, "\r\n"))
    return count > 0 and count % 4 != 1 and not set(digits[:16]) & {"\r", "\n"}


def _looks_like_file(text: str) -> bool:
    if len(text) < _MIN_UNDECLARED_CHARACTERS or not _is_content(text[:16]) or "=" in text[:16]:
        return False
    start = first_bytes(text)
    return bool(image_type(start) or _OTHER_FILES.match(start)) and _is_content(text)
