"""MCP server settings, from `apply` or another program's `mcpServers` file."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, model_validator
from pydantic_core import PydanticCustomError

from console.config.schema.sections import Removable, or_empty

CLIENT_CONFIG_KEYS = ("mcpServers", "servers")
_SHARED_KEYS = ("command", "args", "env", "cwd", "url", "headers", "disabled")
# Other programs' names for our keys.
_ALIASES = {
    "env_file": ("envFile",),
    "exclude_tools": ("disabledTools", "excludeTools", "disabled_tools"),
    "include_tools": ("includeTools", "enabledTools", "enabled_tools", "tools"),
}
_URL_KEYS = ("url", "serverUrl", "httpUrl")


def _to_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool | int | float) else value or ""


Text = Annotated[str, BeforeValidator(_to_text)]
Texts = Annotated[dict[str, Text], BeforeValidator(or_empty)]
Names = Annotated[list[Text], BeforeValidator(lambda value: value or [])]


class ServerConfig(Removable):
    """It replaces the whole connection: a key that is left out is empty."""

    command: Text = ""
    args: Names = []
    env: Texts = {}
    env_file: Text = ""
    cwd: Text = ""
    url: Text = ""
    headers: Texts = {}
    sse: bool = False  # The older transport.
    disabled: bool = False
    exclude_tools: Names = []
    include_tools: list[Text] | None = None  # None, or "*": all.

    @model_validator(mode="after")
    def _check_transport(self) -> Self:
        if not self.remove and bool(self.command) == bool(self.url):
            raise PydanticCustomError("whole", "Input should have either a command or a url")
        if self.url and not re.fullmatch(r"https?://[^\s/?#]+\S*|\$\{\S+", self.url, re.IGNORECASE):
            raise PydanticCustomError("whole", "Input should have a url such as https://host/mcp")
        if self.url and self.env_file:
            raise PydanticCustomError("whole", "Input should have a command, to which its env_file is given")
        return self

    def filter_tools(self, listing: dict[str, Any]) -> dict[str, Any]:
        """Return the listing with `include_tools` and `exclude_tools` applied."""

        def wanted(name: str) -> bool:
            included = self.include_tools is None or not {name, "*"}.isdisjoint(self.include_tools)
            return included and {name, "*"}.isdisjoint(self.exclude_tools)

        return listing | {"tools": [tool for tool in listing.get("tools", ()) if wanted(tool["name"])]}

    @property
    def where(self) -> str:
        """The host or command, safe to show. Arguments, a path or a query often hold a key."""
        with suppress(ValueError):
            if (parts := urlsplit(self.url)).netloc:
                return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        return self.command.partition(" ")[0]


def servers_from_client_config(document: Any) -> dict[str, Any] | None:
    """Return the servers in another program's file. Its other keys, such as `autoApprove`, are ignored."""
    if (
        not isinstance(document, dict)
        or (key := next((k for k in CLIENT_CONFIG_KEYS if k in document), None)) is None
    ):
        return None
    if not isinstance(servers := or_empty(document[key]), dict):
        return servers
    return {
        name: _convert_entry(entry) if isinstance(entry, dict) else entry for name, entry in servers.items()
    }


def _convert_entry(entry: dict[str, Any]) -> dict[str, Any]:
    url = next((entry[key] for key in _URL_KEYS if entry.get(key)), "")
    converted = {key: value for key, value in entry.items() if key in _SHARED_KEYS}
    for key, aliases in _ALIASES.items():
        given = [entry[name] for name in (key, *aliases) if entry.get(name) is not None]
        if key == "exclude_tools" and all(isinstance(names, list) for names in given):
            given = [[name for names in given for name in names]]
        converted |= {key: given[0]} if given else {}
    switched_off = {"disabled": True} if entry.get("enabled") is False else {}
    return (
        converted | switched_off | {"url": url, "sse": "sse" in (entry.get("type"), entry.get("transport"))}
    )
