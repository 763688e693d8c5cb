"""How the store names, filters and ranks items."""

import json
import math
import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _

from console.errors import Invalid
from console.models.store import LABEL_END
from console.protocol.store import MAX_TTL_MINUTES, PutItem
from console.protocol.values import digest, sanitize_text

MAX_NAMESPACE_BYTES = 1500  # With its owner, it must fit in an entry of PostgreSQL's index.

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", *_ORDERINGS)
_VECTOR_HEADER = struct.Struct("<Id")  # The number of dimensions, and the length.


def path_of(namespace: Sequence[str]) -> str:
    return "".join(sanitize_text(label).replace(LABEL_END, "\ufffd") + LABEL_END for label in namespace)


def address_of(namespace: Sequence[str], key: str) -> str:
    return digest(path_of(namespace), key)


def as_json(value: Any) -> str:
    return sanitize_text(json.dumps(value, ensure_ascii=False))


def check_put(put: PutItem) -> None:
    if not put.namespace or not all(put.namespace):
        raise Invalid(_("A namespace needs at least one label, and none may be empty."), field="namespace")
    if len(path_of(put.namespace).encode()) > MAX_NAMESPACE_BYTES:
        message = _("A namespace may have at most %(limit)s bytes.") % {"limit": MAX_NAMESPACE_BYTES}
        raise Invalid(message, field="namespace")
    if put.ttl is not None and not abs(put.ttl) <= MAX_TTL_MINUTES:
        raise Invalid(_("A time to live is in minutes, and at most 100 years."), field="ttl")


def namespace_matches(namespace: Sequence[str], side: str, labels: Sequence[str]) -> bool:
    """`side` is "prefix" or "suffix". The label "*" matches any."""
    if len(namespace) < len(labels):
        return False
    part = namespace[: len(labels)] if side == "prefix" else namespace[len(namespace) - len(labels) :]
    return all(wanted in ("*", label) for label, wanted in zip(part, labels, strict=True))


def matches(value: Any, conditions: dict[str, Any]) -> bool:
    """Apply a search's `filter`."""
    fields = value if isinstance(value, dict) else {}
    return all(_satisfies(fields.get(key), wanted) for key, wanted in conditions.items())


def _satisfies(found: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        if any(key.startswith("$") for key in wanted):
            return all(_compare(found, name, operand) for name, operand in wanted.items())
        return isinstance(found, dict) and matches(found, wanted)
    if isinstance(wanted, list):
        return isinstance(found, list) and len(found) == len(wanted) and all(map(_satisfies, found, wanted))
    return found == wanted


def _compare(found: Any, name: str, operand: Any) -> bool:
    if name not in _OPERATORS:
        raise Invalid(f"A filter has no operator {name}. It has {', '.join(_OPERATORS)}.")
    if name not in _ORDERINGS:
        return (found == operand) == (name == "$eq")
    with suppress(TypeError, ValueError, OverflowError):
        return _ORDERINGS[name](float(found), float(operand))
    # Such as dates.
    return isinstance(found, str) and isinstance(operand, str) and _ORDERINGS[name](found, operand)


def pack_vectors(vectors: list[list[float]]) -> bytes:
    """In single precision, as providers give them and pgvector keeps them."""
    try:
        return b"".join(
            _VECTOR_HEADER.pack(len(vector), math.hypot(*vector)) + struct.pack(f"<{len(vector)}f", *vector)
            for vector in vectors
        )
    except OverflowError as error:
        raise Invalid("An embedding has a number that is too large.") from error


def _unpack_vectors(data: bytes) -> Iterator[tuple[tuple[float, ...], float]]:
    start = 0
    while start < len(data):
        dims, length = _VECTOR_HEADER.unpack_from(data, start)
        yield struct.unpack_from(f"<{dims}f", data, start + _VECTOR_HEADER.size), length
        start += _VECTOR_HEADER.size + 4 * dims


def scorer(query: Sequence[float]) -> Callable[[bytes], float | None]:
    """An item's score is the best cosine similarity of its vectors, or None if it has none."""
    query_length = math.hypot(*query)

    def score(packed: bytes) -> float | None:
        similarities = (
            sum(map(operator.mul, query, vector)) / (query_length * length or 1)
            for vector, length in _unpack_vectors(packed)
            if len(vector) == len(query)
        )
        return max(similarities, default=None)

    return score
