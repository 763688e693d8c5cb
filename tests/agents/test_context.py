import json
import re

import pytest

from tests.harness.model import call

pytestmark = pytest.mark.slow


def test_a_large_result_is_a_preview_with_an_id_to_read_on(scene):
    def read_on(request):
        return call(
            "read_result", id=re.search(r'id="(.+?)"', request["messages"][-1]["content"])[1], offset=20_000
        )

    scene.answer(scene.start("clerk", call("big", key="a"), read_on, "Read."))
    preview, rest = scene.told()
    assert len(preview) < 4500
    assert "the end is here" not in preview
    assert "the end is here" in rest


def test_a_thread_of_200_turns_keeps_a_bounded_prompt(scene):
    def reply(request):
        if request["model"] == "small":
            return f"They chatted about {prompt}."
        if request["messages"][-1]["role"] == "user" and "0 says" in request["messages"][-1]["content"]:
            return call("read_result", id="none")
        return "An answer of some length. " * 5

    prompt = scene.prompt = scene.model.script(reply)
    thread = scene.api.submit("chatter", prompt)["thread"]
    for turn in range(2, 201):
        last = scene.api.submit("chatter", f"Turn {turn} says {prompt}", thread=thread)
    scene.api.until(last, "succeeded", timeout=170)
    prompts = [request["messages"] for request in scene.requests() if request["model"] != "small"]
    assert len(prompts) == 220
    assert max(len(json.dumps(messages)) for messages in prompts) < 5000
    assert "They chatted" in prompts[-1][1]["content"]
    for messages in prompts:
        assert "Chat." in messages[0]["content"]
        asked = [one["id"] for message in messages for one in message.get("tool_calls", ())]
        assert asked == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
