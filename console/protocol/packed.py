"""Changes MessagePack data without building the objects in it. Each of LangGraph's extensions is MessagePack again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ormsgpack

from .leaves import map_leaves
from .secrets import has_secret, mask

_ANY_KEYS = ormsgpack.OPT_NON_STR_KEYS


@dataclass(frozen=True)
class Extension:
    code: int
    data: bytes


def unpack(data: bytes, extension: Callable[[int, bytes], Any] = Extension) -> Any:
    return ormsgpack.unpackb(data, ext_hook=extension, option=_ANY_KEYS)


def pack(tree: Any) -> bytes:
    """Raises `TypeError` for an integer of more than 64 bits."""
    options = _ANY_KEYS | ormsgpack.OPT_PASSTHROUGH_DATACLASS
    return ormsgpack.packb(tree, default=lambda each: ormsgpack.Ext(each.code, each.data), option=options)


def map_texts(data: bytes, change: Callable[[str], str], may_change: Callable[[bytes], bool]) -> bytes:
    if not may_change(data):
        return data
    tree = unpack(data, lambda code, inner: ormsgpack.Ext(code, map_texts(inner, change, may_change)))
    return pack(map_leaves(tree, change))


def masked(data: bytes) -> bytes:
    """Return the data with known secrets hidden."""
    if not has_secret(data):
        return data

    def mask_leaf(leaf: str | bytes) -> str | bytes:
        return mask(leaf) if isinstance(leaf, str) else mask(leaf.decode("latin-1")).encode("latin-1")

    tree = unpack(data, lambda code, inner: ormsgpack.Ext(code, masked(inner)))
    return pack(map_leaves(tree, mask_leaf, (bytes,)))
