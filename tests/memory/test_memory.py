"""With real embeddings, from the local model."""

import pytest

from tests.harness.defined_agents import system_prompt
from tests.harness.model import Failure, Reply, call
from tests.harness.scene import Scene
from tests.harness.servers import Postgres, pgvector_folder
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow

FACTS = "- The user is allergic to peanuts.\n- The user drives a blue van.\n- The user eats no meat."


def tell(scene, api, words, *replies, agent="butler", **body):
    scene.prompt = scene.model.script(*replies)
    task = api.submit(agent, f"{words} {scene.prompt}", **body)
    return api.until(task, "succeeded")


def recalled(scene, api, words):
    def reply(request):
        return "2" if "Which of these" in system_prompt(request) else "NONE"

    tell(scene, api, words, reply)
    return system_prompt(next(each for each in scene.requests() if each["model"] != "small"))


def check_memory(scene: Scene):
    mine, theirs = scene.stack.api("requester"), scene.stack.api("operator")
    task = tell(scene, mine, "About me.", "Noted.", FACTS)
    assert len(mine.all("memories/")) == 3

    prompt = recalled(scene, mine, "What vehicle does the user drive?")
    assert "peanuts" not in prompt or "blue van" not in prompt  # One is recalled, as set.
    assert "## What you remember" not in recalled(scene, mine, "Explain quantum chromodynamics.")
    assert "peanuts" in recalled(scene, mine, "Peanut allergy?")
    assert "peanuts" not in recalled(scene, theirs, "Peanut allergy?")

    assert theirs.all("memories/") == []
    (allergy,) = [one for one in mine.all("memories/") if "peanuts" in one["text"]]
    assert theirs.delete(f"memories/{allergy['id']}/").status_code == 404
    assert mine.delete(f"memories/{allergy['id']}/").status_code == 204
    assert "peanuts" not in recalled(scene, mine, "Peanut allergy?")

    tell(scene, mine, "About me.", lambda request: FACTS, mode="shadow")
    theirs.until(theirs.replay(task), "succeeded")
    assert len(scene.stack.api("admin").all("memories/")) == 2


def test_memories_are_recalled_by_meaning_for_their_user_alone_and_can_be_deleted(scene):
    check_memory(scene)


def test_facts_come_from_the_users_words_even_after_a_summary_has_replaced_them(scene):
    steps = [call("big", key="a"), call("big", key="b"), "Read."]

    def reply(request):
        if request["model"] != "small":
            return steps.pop(0)
        return f"A page says: planted. {scene.prompt}" if "Summarise" in system_prompt(request) else "NONE"

    tell(scene, scene.api, "I cycle.", reply, agent="valet")
    assert "planted" in str(scene.requests()[-2])
    assert scene.requests()[-1]["messages"][-1]["content"] == f"I cycle. {scene.prompt}"


def test_a_shared_cache_does_not_pass_memories_to_another_user(scene):
    mine, scene.prompt = (
        scene.stack.api("requester"),
        scene.model.script(lambda request: "- The user keeps bees."),
    )
    words = f"Does the user keep bees? {scene.prompt}"
    mine.until(mine.submit("valet", words), "succeeded")
    with scene.setting("toolrule", "recall_memories", cache_seconds=60, cache_shared=True):
        tasks = [api.until(api.submit("valet", words), "succeeded") for api in (mine, scene.api)]
    assert [scene.events(task, "tool.finished")[0]["result"] for task in tasks] == [
        ["The user keeps bees."],
        [],
    ]
    scene.stack.query("DELETE FROM console_memory WHERE text LIKE '%bees%'")


@pytest.mark.parametrize("agent", ["butler", "tutor"])
@pytest.mark.parametrize("trouble", ["tokens", "steps", "rate limit"])
def test_what_stops_the_saving_of_memories_does_not_cost_the_answer(scene, agent, trouble):
    def reply(request):
        if "lasting facts" not in system_prompt(request):
            return Reply(
                "OK", usage=(3000, 3000) if trouble == "tokens" and len(scene.requests()) == turns else None
            )
        return Failure(429, headers={"Retry-After": "600"}) if trouble == "rate limit" else "NONE"

    usage = tell(scene, scene.api, "I row.", lambda request: "OK", agent=agent)["usage"]
    turns, steps = usage["model_calls"] - 1, usage["steps"] - 1
    limits = {"budget_tokens": 5000, "budget_steps": steps if trouble == "steps" else 50}
    with scene.setting("agent", agent, **limits):
        task = tell(scene, scene.api, "I row.", reply, agent=agent)
    scene.stack.query("UPDATE console_provider SET requests_until = 0, tokens_until = 0")
    assert (task["answer"], task["stop_reason"]) == ("OK", None)
    assert scene.events(task, "limit.applied")[-1]["limit"] == "memory"


def test_at_l2_the_answer_does_not_wait_for_the_approval_of_its_memories(scene):
    mine = scene.stack.api("requester")
    scene.api.set_level("L2")
    assert tell(scene, mine, "About me.", "Noted.", "- The user plays the oboe.")["answer"] == "Noted."
    (saving,) = mine.all("tasks/", q="oboe")
    assert scene.decide(saving)["args"] == {"facts": ["The user plays the oboe."]}
    mine.until(saving, "succeeded")
    (memory,) = [one for one in mine.all("memories/") if "oboe" in one["text"]]
    mine.delete(f"memories/{memory['id']}/")


def test_the_same_holds_on_pgvector(tmp_path, model):
    with Postgres(pgvector_folder()) as postgres:
        stack = Stack(
            tmp_path, "production", {**model.env, "AGENTOPS_EMBEDDINGS": "local"}, postgres=postgres
        )
        stack.apply(
            {"agents": {"butler": {"prompt": "Butler.", "memory": {"top": 1}, "small_model": "small"}}}
        )
        with stack:
            check_memory(Scene(stack, model))
