"""Hides known secrets in what is shown, traced or logged."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from urllib.parse import unquote, urlsplit

MASK = "[secret]"
# A shorter value is a placeholder such as "EMPTY", and hiding it would garble ordinary text.
_MIN_LENGTH = 12
_URL = re.compile(r"(?:http|ws)s?://[^\s\"']+", re.IGNORECASE)
_KEY_LIKE = re.compile(r"\d|[A-Za-z]{20}")
_SECRET_NAME = re.compile(r"(KEY|SECRET|TOKEN|PASSWORD|PASSWD|CREDENTIALS?)$", re.IGNORECASE)
_known: tuple[str, ...] = ()


def remember(*values: str) -> None:
    global _known
    if new := {value for value in values if len(value) >= _MIN_LENGTH} - set(_known):
        _known = tuple(sorted({*_known, *new}, key=len, reverse=True))


def remember_named(values: Mapping[str, object]) -> None:
    """Register the values whose names say that they are secret, and the passwords inside URLs."""
    for name, value in values.items():
        if isinstance(value, str) and _SECRET_NAME.search(name):
            remember(value)
        elif isinstance(value, str) and "://" in value:
            with suppress(ValueError):
                password = urlsplit(value).password or ""
                remember(password, unquote(password))


def remember_addresses(text: str) -> None:
    """Register the password, the query and any key-like part of each URL in the text."""
    for address in _URL.findall(text):
        remember_named({"address": address})
        with suppress(ValueError):
            parts = urlsplit(address)
            pieces = re.split("[/&=]", f"{parts.username or ''}/{parts.path}/{parts.query}")
            # Not the whole path, which the links in a server's results may share.
            found = [parts.query, *filter(_KEY_LIKE.search, pieces)]
            remember(*found, *map(unquote, found))


def remember_arguments(arguments: Sequence[str]) -> None:
    """Register the secrets in `--token X`, `--token=X`, `TOKEN=X`, `Api-Key: X`, `Bearer X` and URLs."""
    for before, argument in pairwise(["", *arguments]):
        remember_named({before if before.startswith("-") else "": argument})
        for name, _, value in (argument.partition("="), argument.partition(":")):
            remember_named({name: value.strip()})
        remember(*re.findall(r"Bearer (\S+)", argument))
        remember_addresses(argument)


def mask(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, MASK)
    return text


def settled_part(text: str) -> str:
    """Mask streamed text, and hold back a tail that could be the start of a secret."""
    text = mask(text)
    held = (n for secret in _known for n in range(1, len(secret)) if text.endswith(secret[:n]))
    return text[: len(text) - max(held, default=0)]
