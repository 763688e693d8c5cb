import itertools
import random

import pytest

from console.policy.loops import HISTORY_LENGTH, Loop, detect_loop
from tests.harness.limits import applied_limits, stopped
from tests.harness.model import call


def verdicts(calls):
    marks = {Loop.NONE: ".", Loop.WARN: "w", Loop.STOP: "S"}
    return "".join(marks[detect_loop(calls[: end + 1][-HISTORY_LENGTH - 1 :])] for end in range(len(calls)))


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ("aaaa", "..wS"),
        ("aaab", "..w."),
        ("abababa", ".....wS"),
        ("abbaabb", ".....wS"),
        ("abcdabcdabcda", "...........wS"),
        ("abacadaeaf", ".........."),
    ],
)
def test_what_counts_as_a_loop(calls, expected):
    assert verdicts(calls) == expected


def test_a_warning_comes_right_before_every_first_stop():
    chance = random.Random(4)
    found = [verdicts(chance.choices("abc", k=30)) for _ in range(200)]
    assert {each[each.index("S") - 1] for each in found if "S" in each} == {"w"}


def test_the_fourth_identical_call_stops_the_task_after_one_warning(scene):
    task = stopped(scene, scene.start("agent", call("note", key=scene.key)), "loop_detected")
    assert (scene.done(), applied_limits(scene, task)) == (["note"] * 3, ["loop"])
    assert ["Warning" in text for text in scene.told()] == [False, False, True]


def test_a_cycle_of_calls_made_side_by_side_is_a_loop(scene):
    pair = [call("note", key=scene.key), call("lookup", key=scene.key)]
    turns = itertools.cycle([pair, pair[::-1], pair])
    stopped(scene, scene.start("agent", lambda body: next(turns)), "loop_detected")
    assert len(scene.done()) == 6


def test_a_loop_can_go_to_a_person_who_can_hand_it_back(scene):
    with scene.setting("agent", "agent", on_loop="hand_over"):
        task = scene.start("agent", *[call("lookup", key=scene.key)] * 4, "Done.")
        assert scene.api.until(task, "manual")["stop_reason"] == "loop_detected"
        scene.api.post(f"tasks/{task['id']}/hand-back/")
        assert scene.answer(task) == "Done."


def test_a_polling_tool_is_exempt(scene):
    with scene.setting("toolrule", "lookup", polling=True):
        task = scene.start("agent", *[call("lookup", key=scene.key)] * 5, "Done.")
        assert (scene.answer(task), len(scene.done()), applied_limits(scene, task)) == ("Done.", 5, [])
