from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from console.admin.tasks.state_form import editable_keys, read_state_update
from console.models import Event
from console.playback.differences import Change, align, changes
from console.playback.state import State
from console.playback.timeline import Timeline
from console.policy.redaction import Redactor, Settings


@given(st.text("abc", max_size=12), st.text("abc", max_size=12))
def test_an_alignment_holds_every_item_once_and_in_order(left, right):
    pairs = list(align(left, right))
    for side, items in enumerate((left, right)):
        assert [pair[side] for pair in pairs if pair[side] is not None] == list(range(len(items)))


def test_changes_name_only_what_differs():
    before = {"log": ["a", "b", "c"], "order": {"paid": 1, "note": None}}
    assert list(changes(before, {"log": ["b", "c", "d"], "order": {"paid": True}})) == [
        Change(("log", 0), "removed", before="a"),
        Change(("log", 2), "added", after="d"),
        Change(("order", "paid"), "changed", 1, True),
        Change(("order", "note"), "removed"),
    ]


def test_a_change_is_redacted_by_the_fields_around_it():
    before = {"address": {"lines": ["1 Elm St"]}, "seen": {}, "count": 1}
    after = {"address": {"lines": ["2 Oak St"]}, "seen": {"li@example.com": "Call 13812345678"}, "count": 2}
    assert State(1, ["node"], before, after, Redactor(Settings())).changes == [
        Change(("address",), "changed", "[redacted]", "[redacted]"),
        Change(("seen", "[e-mail]"), "added", after="Call [phone]"),
        Change(("count",), "changed", 1, 2),
    ]


def test_the_waterfall_leaves_out_the_wait_for_a_person(make_task):
    node = {"node": "pay", "path": ["pay"], "place": "p", "superstep": "s"}
    story = [
        *(
            (0, "task.running", {}),
            (0, "node.started", node),
            (1, "node.paused", node),
            (1, "task.waiting", {}),
        ),
        *((3600, "task.running", {}), (3600, "node.started", node), (3602, "node.finished", node)),
    ]
    task, start = make_task(last_seq=len(story)), datetime(2030, 1, 1, tzinfo=UTC)
    for seq, (second, kind, data) in enumerate(story, 1):
        Event.objects.create(task=task, seq=seq, kind=kind, data=data, at=start + timedelta(seconds=second))
    (entry,) = Timeline(task).entries
    assert (entry.working_ms, entry.waited_ms) == (3000, 3_599_000)


def test_a_call_is_listed_under_its_own_node_when_nodes_run_side_by_side(make_task):
    task = make_task(last_seq=3)
    story = [
        ("node.started", {"node": name, "path": [name], "place": name, "superstep": "s"}) for name in "ab"
    ]
    for seq, (kind, data) in enumerate([*story, ("tool.started", {"call": 1, "tool": "t", "place": "a"})], 1):
        Event.objects.create(task=task, seq=seq, kind=kind, data=data)
    assert [(entry.name, entry.depth) for entry in Timeline(task).entries] == [("a", 0), ("t", 1), ("b", 0)]


def test_a_forks_update_holds_only_what_was_edited():
    asked = {"role": "user", "content": "\nOne\r\ntwo\rthree", "id": "m1"}
    reducers = {"messages": "_add_messages", "log": "add"}
    state = {"messages": [asked], "log": ["a"], "note": "x\ny", "count": 1}
    keys = list(editable_keys(state, {"state": [*state, "unset"], "reducers": reducers}))
    untouched = {box.name: "\r\n".join(box.text.splitlines()) for key in keys for box in key.boxes}
    assert read_state_update(keys, untouched) == {}

    edits = {"state.messages.1": "Four", "state.messages": "Five", "state.log": '["b"]', "state.note": ""}
    assert read_state_update(keys, untouched | edits) == {
        "messages": [asked | {"content": "Four"}, {"role": "user", "content": "Five"}],
        "log": ["b"],
        "note": "",
    }
