"""Recalls memories before a task and saves new ones after it. A failure in either never fails the task."""

import logging
import re
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel

from console.agents.defined.context import ask_model, latest_request, numbered_list, parse_choices
from console.agents.defined.prompting import PromptState
from console.config.schema.definition import Memory
from console.memory.tools import recall_memories, save_memories

logger = logging.getLogger(__name__)

_MAX_FACTS = 5
_RERANK_PROMPT = (
    "Which of these facts help most with the request? Reply with their numbers alone, best first.\n\n"
)
# Only the user's own words are read, so that a page or a tool cannot plant a memory.
_EXTRACT_PROMPT = (
    "List the lasting facts that this message states about its writer, such as preferences and circumstances. "
    'Write each as one short sentence that stands alone, on a line that begins with "- ". Leave out passwords, '
    "keys and card numbers. If there are none, reply NONE."
)


class Remembering(AgentMiddleware[PromptState, Any, Any]):
    state_schema = PromptState

    def __init__(self, model: BaseChatModel, settings: Memory) -> None:
        self.model, self.settings = model, settings

    async def abefore_agent(self, state: Any, runtime: Any = None) -> dict[str, Any]:
        user_text, top = latest_request(state["messages"])[:8000], self.settings.top
        request = user_text[:2000]
        try:
            found = await recall_memories.ainvoke(
                {"query": request, "threshold": self.settings.threshold, "limit": top * 3}
            )
            if not isinstance(found, list):  # A person rejected the call.
                found = []
            if len(found) > top:
                found = (
                    parse_choices(
                        await ask_model(self.model, _RERANK_PROMPT + numbered_list(found), request), found
                    )
                    or found
                )
        except Exception as error:  # The trajectory shows the failed call.
            logger.warning("Memories could not be recalled: %r", error)
            found = []
        return {"memories": found[:top], "said": user_text}

    async def aafter_agent(self, state: Any, runtime: Any = None) -> None:
        try:
            reply = await ask_model(self.model, _EXTRACT_PROMPT, state.get("said", ""))
            if facts := re.findall(r"^\s*[-*•]\s+(\S.{3,299})", reply, re.MULTILINE)[:_MAX_FACTS]:
                await save_memories.ainvoke({"facts": [fact.strip() for fact in facts]})
        except Exception as error:
            logger.warning("Memories could not be saved: %r", error)
