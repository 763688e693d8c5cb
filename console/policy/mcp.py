"""How to reach an MCP server, as `apply` and the `mcpServers` files of other programs say it; and tools' names."""

import json
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, model_validator
from pydantic_core import PydanticCustomError

from console.policy.sections import Removable, or_empty
from console.policy.values import digest

FILE_KEYS = ("mcpServers", "servers")
_KEYS = ("command", "args", "env", "cwd", "url", "headers", "disabled")
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_LONGEST_NAME = 64


def _text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool | int | float) else value or ""


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[dict[str, Text], BeforeValidator(or_empty)]


class ServerConfig(Removable):
    """It stands for the whole connection: a key that is left out is empty."""

    command: Text = ""
    args: Annotated[list[Text], BeforeValidator(lambda value: value or [])] = []
    env: Texts = {}
    cwd: Text = ""
    url: Text = ""
    headers: Texts = {}
    sse: bool = False  # The older transport.
    disabled: bool = False

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if not self.remove and bool(self.command) == bool(self.url):
            raise PydanticCustomError("whole", "Input should have either a command or a url")
        if self.url and not re.fullmatch(r"https?://[^\s/?#]+\S*|\$\{\S+", self.url, re.IGNORECASE):
            raise PydanticCustomError("whole", "Input should have a url such as https://host/mcp")
        return self

    @property
    def where(self) -> str:
        """What may be shown. Arguments, a path or a query often hold a key."""
        with suppress(ValueError):
            if (parts := urlsplit(self.url)).netloc:
                return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        return self.command.partition(" ")[0]


def from_clients_file(document: Any) -> dict[str, Any] | None:
    """The servers of another program's file. Its other keys, such as `autoApprove`, are never our policy."""
    if not isinstance(document, dict) or (key := next((k for k in FILE_KEYS if k in document), None)) is None:
        return None
    if not isinstance(servers := or_empty(document[key]), dict):
        return servers
    return {name: _ours(entry) if isinstance(entry, dict) else entry for name, entry in servers.items()}


def _ours(entry: dict[str, Any]) -> dict[str, Any]:
    url = next((entry[key] for key in _URL_KEYS if entry.get(key)), "")
    return {key: value for key, value in entry.items() if key in _KEYS} | {
        "url": url,
        "sse": "sse" in (entry.get("type"), entry.get("transport")),
    }


def tool_names(tools: Collection[tuple[str, str]], taken: Collection[str]) -> dict[tuple[str, str], str]:
    """A valid, distinct name for each (server, tool): its own where possible, else with its server's."""
    names = {pair: valid_name(pair[1]) for pair in tools}

    def clashing() -> list[tuple[str, str]]:
        counts = Counter([*names.values(), *taken])
        return [pair for pair, name in names.items() if counts[name] > 1]

    names |= {pair: valid_name("__".join(pair)) for pair in clashing()}
    return names | {pair: f"{names[pair][: _LONGEST_NAME - 9]}_{digest(pair)[:8]}" for pair in clashing()}


def valid_name(name: str) -> str:
    """As model providers demand it."""
    valid = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if 0 < len(valid) <= _LONGEST_NAME and name.isascii():
        return valid
    return f"{valid[: _LONGEST_NAME - 9]}_{digest(name)[:8]}"
