"""Recalls before a task, and remembers after it. Neither may cost the user their answer."""

import logging
import re
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel

from console.agents.defined.briefing import Briefed
from console.agents.defined.context import ask, chosen, latest_request, numbered
from console.policy.definition import Memory
from console.tools.memory import recall_memories, save_memories

logger = logging.getLogger(__name__)

_MOST_FACTS = 5
_RERANK = "Which of these facts help most with the request? Reply with their numbers alone, best first.\n\n"
# Only the user's own words are read, so that a page or a tool cannot plant a memory.
_EXTRACT = (
    "List the lasting facts that this message states about its writer, such as preferences and circumstances. "
    'Write each as one short sentence that stands alone, on a line that begins with "- ". Leave out passwords, '
    "keys and card numbers. If there are none, reply NONE."
)


class Remembering(AgentMiddleware[Briefed, Any, Any]):
    state_schema = Briefed

    def __init__(self, model: BaseChatModel, settings: Memory) -> None:
        self.model, self.settings = model, settings

    async def abefore_agent(self, state: Any, runtime: Any = None) -> dict[str, Any]:
        said, top = latest_request(state["messages"])[:8000], self.settings.top
        request = said[:2000]
        try:
            found = await recall_memories.ainvoke(
                {"query": request, "threshold": self.settings.threshold, "limit": top * 3}
            )
            if not isinstance(found, list):  # A person's refusal.
                found = []
            if len(found) > top:
                found = chosen(await ask(self.model, _RERANK + numbered(found), request), found) or found
        except Exception as error:  # The trajectory shows the failed call.
            logger.warning("Memories could not be recalled: %r", error)
            found = []
        return {"memories": found[:top], "said": said}

    async def aafter_agent(self, state: Any, runtime: Any = None) -> None:
        try:
            listed = await ask(self.model, _EXTRACT, state.get("said", ""))
            if facts := re.findall(r"^\s*[-*•]\s+(\S.{3,299})", listed, re.MULTILINE)[:_MOST_FACTS]:
                await save_memories.ainvoke({"facts": [fact.strip() for fact in facts]})
        except Exception as error:
            logger.warning("Memories could not be saved: %r", error)
