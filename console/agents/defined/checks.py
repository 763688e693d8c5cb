"""Validates an answer against its schema and checks. The model is told each fault and has two retries."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any, NotRequired

from django.db import connection
from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.types import interrupt

from console.config.schema.definition import Output
from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.policy import answers
from console.tools.context import current_task_context
from console.tools.core import result_text, tool_results

MAX_ATTEMPTS = 3
_FINAL_ANSWER_TOOL = "final_answer"
_RETRY_SECONDS = 0.5


class _Checked(AgentState[Any]):
    # Keyed by task, since the state lasts for the whole thread.
    failed_checks: NotRequired[Annotated[dict[str, int], PrivateStateAttr]]


class Checks(AgentMiddleware[_Checked, Any, Any]):
    state_schema = _Checked

    def __init__(self, output: Output) -> None:
        self.output = output

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        schema = self.output.json_schema
        if not schema or self.output.mode == "text":
            return await handler(request)
        if self.output.mode == "native":
            # Sent in the raw body: given `response_format`, the SDK would reject tools that are not strict.
            response_format = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
            return await handler(
                request.override(model_settings={"extra_body": {"response_format": response_format}})
            )
        function = {"name": _FINAL_ANSWER_TOOL, "description": "Give the final answer.", "parameters": schema}
        tools = [*request.tools, {"type": "function", "function": function}]
        response = await handler(request.override(tools=tools, tool_choice="required"))
        return ModelResponse(
            [
                _unwrap_final_answer(message) if isinstance(message, AIMessage) else message
                for message in response.result
            ]
        )

    @hook_config(can_jump_to=["model"])
    async def aafter_model(self, state: _Checked, runtime: Any) -> dict[str, Any] | None:
        reply = state["messages"][-1]
        if not isinstance(reply, AIMessage) or reply.tool_calls:
            return None
        text, value, faults = str(reply.text), None, list[str]()
        if self.output.json_schema:
            value, faults = answers.parse_json_reply(text, self.output.json_schema)
            text = text if faults else json.dumps(value, ensure_ascii=False)
        if not faults:
            results = await _recorded_results() if self.output.sourced else []
            faults = await asyncio.to_thread(
                self._find_faults, "\n".join(_leaf_texts(value)) or text, state, results
            )
        if not faults:
            update = {"messages": [reply.model_copy(update={"content": text})], "structured_response": value}
            return {"failed_checks": {}} | (update if self.output.json_schema else {})
        task = str(current_task_context().task_id)
        failed = state.get("failed_checks", {}).get(task, 0) + 1
        if failed >= MAX_ATTEMPTS:
            interrupt(
                {
                    "type": "give_up",
                    "reason": f"Its answer failed the checks {MAX_ATTEMPTS} times. {' '.join(faults)}",
                }
            )
        feedback = HumanMessage(
            f"Your answer was not accepted. {' '.join(faults)} Give it again, whole.", name="checks"
        )
        return {"messages": [feedback], "failed_checks": {task: failed}, "jump_to": "model"}

    def _find_faults(self, text: str, state: _Checked, results: list[str]) -> list[str]:
        faults = answers.missing_sections(text, self.output.sections)
        if not self.output.sourced:
            return faults
        # What the user said, and the date, are sources too.
        user_texts = [
            message.text
            for message in state["messages"]
            if message.type == "human" and not (message.name or message.additional_kwargs)
        ]
        sources = "\n".join([*results, *user_texts, f"{current_task_context().now:%Y-%m-%d}"])
        if "figures" in self.output.sourced:
            faults += answers.unsourced_figures(text, sources)
        if "links" in self.output.sourced:
            faults += answers.unsourced_links(text, sources)
        return faults


async def _recorded_results() -> list[str]:
    """Read tool results, retrying through an outage. If the lease expires, the sweep requeues the task."""

    def read() -> list[str]:
        # A member's answer is model output, so it does not count as a source.
        results = tool_results().exclude(container=True, name__startswith="ask_")
        try:
            return [*map(result_text, results)]
        finally:
            connection.close()

    while True:
        with suppress(*DATABASE_CONNECTION_ERRORS):
            return await asyncio.to_thread(read)
        await asyncio.sleep(_RETRY_SECONDS)


def _unwrap_final_answer(reply: AIMessage) -> AIMessage:
    """Turn a `final_answer` call into the reply's text. Alongside other calls it is premature, so drop it."""
    final = [call for call in reply.tool_calls if call["name"] == _FINAL_ANSWER_TOOL]
    if not final:
        return reply
    others = [call for call in reply.tool_calls if call["name"] != _FINAL_ANSWER_TOOL]
    text = "" if others else json.dumps(final[-1]["args"], ensure_ascii=False)
    extras = {key: value for key, value in reply.additional_kwargs.items() if key != "tool_calls"}
    return reply.model_copy(update={"content": text, "tool_calls": others, "additional_kwargs": extras})


def _leaf_texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [
            text
            for item in (value.values() if isinstance(value, dict) else value)
            for text in _leaf_texts(item)
        ]
    return [] if value is None else [str(value)]
