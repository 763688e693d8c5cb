import pytest

from console.actions.ledger import model_calls
from console.actions.tasks import leases
from console.actions.tasks.submissions import submit_task
from console.models import Agent, Call
from console.queries.providers import Route
from tests.harness.leases import claim_next, holding
from tests.harness.model import call


def hits(scene, kind, prompt, role="operator", **body):
    """Run a task, and tell for each call of that kind whether it was marked as cached."""
    task = scene.stack.api(role).submit("agent", prompt, **body)
    assert scene.answer(task) == "Done."
    return [event.get("cached", False) for event in scene.events(task, f"{kind}.finished")]


def use_once(scene, tool):
    scene.prompt = scene.model.script(
        lambda body: "Done." if body["messages"][1:] else call(tool, key=scene.key)
    )
    return scene.prompt


def age_cache(scene):
    scene.stack.query("UPDATE console_call SET finished_at = '2020-01-01 00:00:00' WHERE cache_key > ''")


@pytest.mark.parametrize("shared", [False, True])
def test_a_read_is_reused_for_its_lifetime_and_by_others_only_if_shared(scene, shared):
    prompt = use_once(scene, "lookup")
    with scene.setting("toolrule", "lookup", cache_seconds=600, cache_shared=shared):
        assert hits(scene, "tool", prompt) + hits(scene, "tool", prompt) == [False, True]
        _, asked, result = scene.requests()[-1]["messages"]
        assert (result["content"], result["tool_call_id"]) == (
            f"found {scene.key}",
            asked["tool_calls"][0]["id"],
        )
        assert hits(scene, "tool", prompt, "requester") == [shared]
        age_cache(scene)
        assert hits(scene, "tool", prompt) == [False]
    assert len(scene.done()) == 3 - shared


def test_a_read_is_reused_only_with_the_same_secret(scene):
    prompt = use_once(scene, "lookup")
    configs = [{"configurable": {"api_token": token}} for token in ("one", "two", "one")]
    with scene.setting("toolrule", "lookup", cache_seconds=600):
        assert [hits(scene, "tool", prompt, "service", config=each) for each in configs] == [
            [False],
            [False],
            [True],
        ]


def test_what_a_fork_reads_belongs_to_its_originals_user(scene):
    prompt = use_once(scene, "lookup")
    scene.answer(original := scene.stack.api("requester").submit("agent", prompt))
    with scene.setting("toolrule", "lookup", cache_seconds=600):
        first_step = next(
            event["seq"] for event in scene.api.events(original) if event["kind"] == "node.started"
        )
        scene.answer(scene.api.fork(original, first_step, mode="live"))
        assert hits(scene, "tool", prompt) + hits(scene, "tool", prompt, "requester") == [False, True]


@pytest.mark.parametrize("tool", ["note", "flaky_lookup"])
def test_actions_and_errors_are_never_reused(scene, tool):
    prompt = use_once(scene, tool)
    with scene.setting("toolrule", tool, cache_seconds=600):
        assert not any(hits(scene, "tool", prompt) + hits(scene, "tool", prompt))
    assert scene.done() == [tool, tool]


def test_a_hit_has_the_form_that_its_caller_expects(scene):
    with scene.setting("toolrule", "lookup", cache_seconds=600):
        assert scene.answer(scene.start("code_then_model")) == "str ToolMessage"


def test_the_model_cache_is_opt_in_exact_and_per_user(scene):
    prompt = use_once(scene, "note")
    with scene.setting("agent", "agent", model_cache_seconds=600):
        assert hits(scene, "model", prompt) == [False, False]
        assert hits(scene, "model", prompt) == [True, True]
        assert (len(scene.requests()), scene.done()) == (2, ["note", "note"])
        assert (
            hits(scene, "model", prompt + "!") == hits(scene, "model", prompt, "requester") == [False, False]
        )
    assert hits(scene, "model", prompt) == [False, False]


def test_a_reply_is_reused_only_with_the_same_secret_in_the_prompt(scene):
    def note_the_token(body):
        first, *later = body["messages"]
        return "Done." if later else call("note", key=first["content"].split()[-1])

    prompt = scene.model.script(note_the_token)
    tokens = [f"token-{name}-{scene.key}" for name in ("one", "two", "one")]
    with scene.setting("agent", "agent", model_cache_seconds=600):
        first_calls = [
            hits(
                scene, "model", f"{prompt} {token}", "service", config={"configurable": {"api_token": token}}
            )[0]
            for token in tokens
        ]
    assert (first_calls, [each["key"] for each in scene.effects()]) == ([False, False, True], tokens)


@pytest.mark.parametrize(("settings", "second"), [("digest", "done"), ("", "started")])
def test_a_call_whose_settings_are_unknown_is_not_cached(operator, settings, second):
    def status_at_the_gate():
        submit_task("cached", "Go.", actor=operator)
        request = model_calls.CallRequest(
            Call(kind="model", key="m"), Route("m", "http://m"), [{"content": "a"}], 1, 0, settings
        )
        with holding(leases.lease_of(claim_next("w"))) as task:
            admission = model_calls.begin(task, request, inside_action=False, first_in_line=True)
            status = admission.call.status
            model_calls.finish(task, request, admission, b"reply", {}, model_calls.Usage(1, 1))
        return status

    Agent.objects.create(name="cached", model_cache_seconds=600)
    assert [status_at_the_gate(), status_at_the_gate()] == ["started", second]
