from tests.harness.limits import applied_limits
from tests.harness.model import call


def test_a_slow_tool_is_announced_and_its_time_out_goes_to_the_model(scene):
    with scene.setting("toolrule", "slow_lookup", timeout=3.6):
        task = scene.start("agent", call("slow_lookup", key=scene.key), "I will do without.")
        assert scene.answer(task) == "I will do without."
    scene.release()
    assert scene.told() == ["Error: TimeoutError: slow_lookup gave no result within 3.6 s."]
    assert len(scene.events(task, "tool.slow")) == 1


def test_a_read_that_fails_is_answered_by_its_fallback(scene, graph):
    with scene.setting("toolrule", "flaky_lookup", fallback="lookup"):
        task = scene.start(graph, call("flaky_lookup", key=scene.key), "Done.")
        scene.answer(task)
    assert (scene.told(), applied_limits(scene, task)) == ([f"found {scene.key}"], ["fallback"])


def test_a_read_that_times_out_is_answered_by_its_fallback(scene):
    with scene.setting("toolrule", "slow_lookup", fallback="lookup", timeout=0.2):
        scene.answer(scene.start("agent", call("slow_lookup", key=scene.key), "Done."))
    scene.release()
    assert (scene.told(), "lookup" in scene.done()) == ([f"found {scene.key}"], True)


def test_a_fallback_passes_its_own_gate_and_an_approval_of_it_is_carried_out(scene):
    with scene.setting("toolrule", "flaky_lookup", fallback="unclassed"):
        task = scene.start("agent", call("flaky_lookup", key=scene.key), "Done.")
        scene.api.pending(task)
        assert scene.done() == ["flaky_lookup"]
        assert scene.decide(task)["tool"] == "unclassed"
        scene.answer(task)
    assert scene.told() == ["done"]


def test_a_fallback_that_the_graph_lacks_leaves_the_error(scene):
    with scene.setting("toolrule", "flaky_lookup", fallback="absent"):
        task = scene.start("agent", call("flaky_lookup", key=scene.key), "Done.")
        scene.answer(task)
    assert scene.told() == ["Error: ValueError: not yet"]
    assert "not in the graph" in scene.events(task, "limit.applied")[0]["detail"]
