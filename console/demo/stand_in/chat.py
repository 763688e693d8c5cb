"""The request that a rule reads, and the reply that it returns."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel


def unwrap_untrusted(text: str) -> str:
    """Return the text inside the untrusted_data tags, or else the whole text."""
    return text.rpartition("<untrusted_data>\n")[2].partition("\n</untrusted_data>")[0]


class Part(BaseModel):
    text: str = ""


class Function(BaseModel):
    name: str


class Tool(BaseModel):
    """A tool on offer, or a call of one."""

    function: Function


class Message(BaseModel):
    role: str
    content: str | list[Part] | None = None
    tool_calls: list[Tool] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


class StreamOptions(BaseModel):
    include_usage: bool = False


class Request(BaseModel):
    messages: list[Message]
    tools: list[Tool] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    def texts(self, *roles: str) -> list[str]:
        return [message.text for message in self.messages if message.role in roles]

    @property
    def system(self) -> str:
        return "".join(self.texts("system", "developer"))

    def offers(self, tool: str) -> bool:
        return any(offered.function.name == tool for offered in self.tools or [])

    def results(self) -> dict[str, str]:
        """Return the results since the last user message, by tool. A rule makes one call at a time."""
        results: dict[str, str] = {}
        called = ""
        for message in self.messages:
            if message.role == "user":
                results.clear()
            elif message.tool_calls:
                called = message.tool_calls[0].function.name
            elif message.role == "tool":
                results[called] = unwrap_untrusted(message.text)
        return results


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool: str = ""
    args: dict[str, Any] = field(default_factory=dict)
