import asyncio
import json
from datetime import UTC, datetime
from unittest.mock import DEFAULT, Mock
from uuid import uuid4

import pytest
from django.db import OperationalError
from django.utils import timezone
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda

from console.agents.defined import checks
from console.config.schema.definition import Output
from console.policy import answers
from console.protocol.keys import TASK_CONTEXT
from console.protocol.task_context import TaskContext
from console.tools.core import tool_results
from tests.harness.defined_agents import TOTAL_SCHEMA, offered_tools, system_prompt
from tests.harness.model import call


def test_the_prompt_has_its_parts_the_librarys_and_the_date(scene):
    scene.answer(scene.start("clerk", "Hello."))
    prompt = system_prompt(scene.requests()[0])
    assert "## Role and goal\nClerk.\n\n## Boundaries\nLibrary boundaries." in prompt
    assert f"{datetime.now(UTC):%Y-%m-%d}" in prompt


def test_an_agent_may_give_up_or_hand_over(scene):
    ended = scene.api.until(scene.start("writer", call("give_up", reason="No data.")), "failed")
    assert (ended["stop_reason"], ended["stop_detail"]) == ("gave_up", "The agent gave up. No data.")
    task = scene.start("writer", call("hand_over", reason="Legal."), "Done after all.")
    scene.api.until(task, "manual")
    scene.api.post(f"tasks/{task['id']}/hand-back/")
    assert scene.answer(task) == "Done after all."


@pytest.mark.parametrize(
    ("mode", "wrong", "right"),
    [
        ("function", call("final_answer", total=-1), call("final_answer", total=3)),
        ("native", '{"total": -1}', '{"total": 3}'),
        ("text", "It is three.", 'Here it is:\n```json\n{"total": 3}\n```'),
    ],
)
def test_an_answer_that_misses_the_schema_is_sent_back(scene, mode, wrong, right):
    ended = scene.api.until(scene.start(mode, wrong, right), "succeeded")
    assert json.loads(ended["answer"]) == ended["output"]["structured_response"] == {"total": 3}
    first, second = scene.requests()
    assert "was not accepted" in second["messages"][-1]["content"]
    assert ("final_answer" in offered_tools(first)) == (mode == "function")
    assert first.get("response_format", {}).get("json_schema", {}).get("schema") == (
        TOTAL_SCHEMA if mode == "native" else None
    )


def test_it_tries_twice_more_at_most(scene):
    ended = scene.api.until(scene.start("text", "No."), "failed")
    assert (ended["stop_reason"], len(scene.requests())) == ("gave_up", 3)
    assert "not valid JSON" in ended["stop_detail"]


def test_sections_figures_and_links_are_checked_against_the_tools_results(scene):
    good = "## Summary\n1. It is 1,200.50, says [the page](https://example.org/a)."
    reads = [call("structured", key="a"), call("page", key="a")]
    task = scene.start("reporter", reads, "It is 98765.43, see https://example.org/b.", good)
    assert scene.answer(task) == good
    told = scene.requests()[-1]["messages"][-1]["content"]
    assert all(fault in told for fault in ("“Summary”", "98765.43", "https://example.org/b"))
    assert scene.answer(scene.api.replay(task)) == good


@pytest.mark.parametrize(
    ("answer", "sources", "sourced"),
    [
        ("See (https://a.example/x_(y)).", '"https://a.example/x_(y)\\n"', True),
        ("见 https://a.example/x。", "https://a.example/x/", True),
        ("https://a.example/x", "https://a.example/xy", False),
        ("增长12%", "12 per cent", True),
        ("12", "120 and 1.12", False),
    ],
)
def test_a_link_or_figure_must_appear_whole(answer, sources, sourced):
    assert (
        not answers.unsourced_links(answer, sources) + answers.unsourced_figures(answer, sources)
    ) == sourced


def test_an_answer_is_checked_against_its_sources_once_they_can_be_read_again(db, monkeypatch):
    away = OperationalError("the connection is lost")
    monkeypatch.setattr(checks, "tool_results", Mock(wraps=tool_results, side_effect=[away, DEFAULT]))

    async def check(state):
        return await checks.Checks(Output(sourced=["figures"])).aafter_model(state, None)

    about = TaskContext(uuid4(), (uuid4(),), 1, 1, True, timezone.now())
    state = {"messages": [HumanMessage("Is it 4141?"), AIMessage("4141 or 4242.")]}
    told = asyncio.run(RunnableLambda(check).ainvoke(state, {TASK_CONTEXT: about}))
    assert "no tool result: 4242." in told["messages"][0].text
