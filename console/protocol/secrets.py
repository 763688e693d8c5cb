"""Hides known secrets in what is shown, traced or logged."""

import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import pairwise
from json.encoder import encode_basestring
from urllib.parse import unquote, urlsplit

MASK = "[secret]"
# A shorter value is a placeholder such as "EMPTY", and hiding it would garble ordinary text.
_MIN_LENGTH = 12
_URL = re.compile(r"(?:http|ws)s?://[^\s\"']+", re.IGNORECASE)
_KEY_LIKE = re.compile(r"\d|[A-Za-z]{20}")
_SECRET_NAME = re.compile(r"(KEY|SECRET|TOKEN|PASSWORD|PASSWD|CREDENTIALS?)$", re.IGNORECASE)
_known: tuple[str, ...] = ()
_registering = threading.Lock()
_of_task: ContextVar[tuple[str, ...]] = ContextVar("agentops_secrets_of_task", default=())


def register_secrets(*values: str) -> None:
    """Hide these from now on."""
    global _known
    with _registering:
        _known = _longest_first((*_known, *_spellings(values)))


@contextmanager
def masking(values: Iterable[str]) -> Iterator[None]:
    """Also hide these, in this context alone: a caller chooses them, and must not garble other tasks."""
    token = _of_task.set(_longest_first(_spellings(values)))
    try:
        yield
    finally:
        _of_task.reset(token)


def _spellings(values: Iterable[str]) -> list[str]:
    """Each as it is, and as it reads inside JSON."""
    long = [value for value in values if len(value) >= _MIN_LENGTH]
    return [*long, *(encode_basestring(value)[1:-1] for value in long)]


def _longest_first(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(values), key=len, reverse=True))


def register_named_secrets(values: Mapping[str, object]) -> None:
    """Register the values whose names say that they are secret, and the passwords inside URLs."""
    for name, value in values.items():
        if isinstance(value, str) and _SECRET_NAME.search(name):
            register_secrets(value)
        elif isinstance(value, str) and "://" in value:
            with suppress(ValueError):
                password = urlsplit(value).password or ""
                register_secrets(password, unquote(password))


def register_url_secrets(text: str) -> None:
    """Register the password, the query and any key-like part of each URL in the text."""
    for address in _URL.findall(text):
        register_named_secrets({"address": address})
        with suppress(ValueError):
            parts = urlsplit(address)
            pieces = re.split("[/&=]", f"{parts.username or ''}/{parts.path}/{parts.query}")
            # Not the whole path, which the links in a server's results may share.
            found = [parts.query, *filter(_KEY_LIKE.search, pieces)]
            register_secrets(*found, *map(unquote, found))


def register_argument_secrets(arguments: Sequence[str]) -> None:
    """Register the secrets in `--token X`, `--token=X`, `TOKEN=X`, `Api-Key: X`, `Bearer X` and URLs."""
    for before, argument in pairwise(["", *arguments]):
        register_named_secrets({before if before.startswith("-") else "": argument})
        for name, _, value in (argument.partition("="), argument.partition(":")):
            register_named_secrets({name: value.strip()})
        register_secrets(*re.findall(r"Bearer (\S+)", argument))
        register_url_secrets(argument)


def mask(text: str) -> str:
    for secret in _of_task.get() + _known:
        text = text.replace(secret, MASK)
    return text


def has_secret(data: bytes | bytearray) -> bool:
    return any(secret.encode(errors="replace") in data for secret in _of_task.get() + _known)


def mask_partial(text: str) -> str:
    """Mask streamed text, and hold back a tail that could be the start of a secret."""
    text = mask(text)
    held = (
        n for secret in _of_task.get() + _known for n in range(1, len(secret)) if text.endswith(secret[:n])
    )
    return text[: len(text) - max(held, default=0)]
