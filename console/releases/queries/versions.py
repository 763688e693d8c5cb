"""The graphs that a version may name, and how two versions differ."""

import json
from difflib import unified_diff
from typing import Any

from django.db.models import F

from console.models import Agent, Version


def loaded_graphs() -> list[str]:
    """List the loaded graphs. Each has an agent of its name, so this works in a process that loads none."""
    agents = Agent.objects.exclude(source=Agent.Source.DEFINED)
    return list(agents.exclude(load_error__gt="", version__graph=F("name")).values_list("name", flat=True))


def canonical_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def diff(before: Version | None, after: Version) -> dict[str, list[str]]:
    """Return the unified diff lines of each setting that differs."""
    old, new = _flatten_settings(before) if before else {}, _flatten_settings(after)
    lines = {
        name: [*unified_diff(old.get(name, []), new.get(name, []), n=2, lineterm="")][3:]
        for name in sorted({*old, *new})
    }
    return {name: found for name, found in lines.items() if found}


def _flatten_settings(version: Version) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}

    def add(name: str, value: Any) -> None:
        if isinstance(value, dict) and value:
            for key, item in value.items():
                add(f"{name}.{key}" if name else key, item)
        elif version.graph or value not in (None, "", [], {}):
            found[name] = (value.split("\n") if isinstance(value, str) else None) or [canonical_json(value)]

    if version.graph:
        add("graph", version.graph)
    if version.definition:
        add("configurable" if version.graph else "", version.definition)
    return found
