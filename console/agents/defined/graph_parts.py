"""The models, tools and members that the patterns build a graph from."""

from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from console.agents.defined.checks import Checks
from console.agents.defined.context import MAX_TOOLS, ResultPreviews, ToolGroups, summarization_middleware
from console.agents.defined.prompting import PromptMiddleware
from console.config.schema.definition import ResolvedDefinition
from console.tools.core import CORE_TOOLS


@dataclass(frozen=True)
class GraphParts:
    definition: ResolvedDefinition
    large: BaseChatModel
    small: BaseChatModel
    groups: dict[str, list[BaseTool]]
    members: dict[str, Pregel]
    remembers: bool

    def agent(self, instruction: str = "", *, is_final: bool = True, outermost: Any = None) -> Pregel:
        """Build a ReAct loop. If it `is_final`, it answers the user and must follow the output format."""
        definition = self.definition
        tools = [tool for group in self.groups.values() for tool in group]
        middleware: list[AgentMiddleware[Any, Any, Any]] = [
            *([outermost] if outermost else []),
            *([ToolGroups(self.small, self.groups)] if len(tools) > MAX_TOOLS else []),
            summarization_middleware(self.small, definition.context.summarize_after_tokens),
            ResultPreviews(definition.context.result_characters),
            PromptMiddleware(definition, instruction, is_final=is_final),
            *([Checks(definition.output)] if is_final and definition.output.has_checks else []),
        ]
        return create_agent(self.large, [*tools, *CORE_TOOLS], middleware=middleware)
