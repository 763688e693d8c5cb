"""Changing the texts in nested data."""

import dataclasses
from collections.abc import Callable
from operator import is_
from typing import Any


def map_leaves(value: Any, change: Callable[[Any], Any], leaf_types: tuple[type, ...] = ()) -> Any:
    """Apply `change` to each text, and each of `leaf_types`, in data and dataclasses. Share what stays as it is."""
    kind = type(value)
    if kind is str or kind in leaf_types:
        return change(value)
    is_record = hasattr(kind, "__dataclass_fields__")
    if not (is_record or kind in (dict, list, tuple)):
        return value
    named = vars(value) if is_record else value if kind is dict else None
    items = value if named is None else named.values()
    changed = [map_leaves(item, change, leaf_types) for item in items]
    if all(map(is_, changed, items)):
        return value
    if named is None:
        return kind(changed)
    fields = dict(zip(named, changed, strict=True))
    return dataclasses.replace(value, **fields) if is_record else fields
