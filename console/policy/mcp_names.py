"""The names under which a model sees MCP servers' tools."""

import re
from collections import Counter
from collections.abc import Collection

from console.protocol.values import digest

_MAX_NAME_LENGTH = 64


def tool_names(tools: Collection[tuple[str, str]], taken: Collection[str]) -> dict[tuple[str, str], str]:
    """Give each (server, tool) a valid, unique name: its own if possible, else prefixed with its server's."""
    names = {pair: sanitize_tool_name(pair[1]) for pair in tools}

    def clashing() -> list[tuple[str, str]]:
        counts = Counter([*names.values(), *taken])
        return [pair for pair, name in names.items() if counts[name] > 1]

    names |= {pair: sanitize_tool_name("__".join(pair)) for pair in clashing()}
    return names | {pair: f"{names[pair][: _MAX_NAME_LENGTH - 9]}_{digest(pair)[:8]}" for pair in clashing()}


def sanitize_tool_name(name: str) -> str:
    """Return the name in the form that model providers accept."""
    valid = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if 0 < len(valid) <= _MAX_NAME_LENGTH and name.isascii():
        return valid
    return f"{valid[: _MAX_NAME_LENGTH - 9]}_{digest(name)[:8]}"
