"""What the patterns are put together from."""

from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from console.agents.defined.briefing import Briefing
from console.agents.defined.checks import Checks
from console.agents.defined.context import MOST_TOOLS, Previews, ToolGroups, summaries
from console.policy.definition import Resolved
from console.tools.own import OWN_TOOLS


@dataclass(frozen=True)
class Kit:
    definition: Resolved
    large: BaseChatModel
    small: BaseChatModel
    groups: dict[str, list[BaseTool]]
    members: dict[str, Pregel]
    remembers: bool

    def agent(self, duty: str = "", *, answers: bool = True, outermost: Any = None) -> Pregel:
        """A ReAct loop. One that `answers` the user is held to the output format."""
        definition = self.definition
        tools = [tool for group in self.groups.values() for tool in group]
        middleware: list[AgentMiddleware[Any, Any, Any]] = [
            *([outermost] if outermost else []),
            *([ToolGroups(self.small, self.groups)] if len(tools) > MOST_TOOLS else []),
            summaries(self.small, definition.context.summarize_after_tokens),
            Previews(definition.context.result_characters),
            Briefing(definition, duty, answers=answers),
            *([Checks(definition.output)] if answers and definition.output.checked else []),
        ]
        return create_agent(self.large, [*tools, *OWN_TOOLS], middleware=middleware)
