"""Taking large values out of data leaves it readable, and no value can cost more than its size."""

import json
import threading

import pytest

from console.policy import histories, questions
from console.policy.redaction import Redactor, Settings
from console.protocol import large_values
from console.protocol.large_values import LARGE_BYTES, Splitter, ValueTooLarge, expand_json, start_of
from console.protocol.messages import FinishAction, KeepValue
from console.protocol.packed import unpack
from console.protocol.secrets import mask, masking
from console.protocol.values import to_masked_json
from console.runner.large_values import LargeValues
from console.runner.storage.serializer import Serializer

SIZES = [50_000, 70_000, LARGE_BYTES - 20, 200_000]


def split(value, **options):
    splitter = Splitter(**options)
    smaller = splitter.in_json(value, keep_shape=True)
    assert expand_json(smaller, lambda digest: unpack(splitter.contents[digest])) == value
    return smaller


def requests_about(text, count):
    call, decisions = {"args": {"text": text}, "description": text}, {"allowed_decisions": ["approve"]}
    inbox = {"action_request": {"action": "send", "args": {"text": text}}, "config": {"allow_accept": True}}
    asked = [{"key": f"k{number}", "message": text} for number in range(count)]
    return {
        "batched": {
            "action_requests": [call | {"name": "send"}] * count,
            "review_configs": [decisions] * count,
        },
        "per_call": call | {"type": "tool_approval", "name": "send"},
        "inbox": [inbox | {"description": text}] * count,
        "elicitation": {"type": "mcp_elicitation", "tool_name": "send", "requests": asked},
    }


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("count", [1, 3])
def test_a_question_keeps_its_shape(size, count):
    asked = requests_about("x" * size, count)
    shapes = [questions.parse_interrupt(each).shape for each in asked.values()]
    assert len({*shapes} - {questions.Shape.VALUE}) == 4
    assert [
        questions.parse_interrupt(split(each, stays=large_values.holds_requests)).shape
        for each in asked.values()
    ] == shapes


@pytest.mark.parametrize("size", SIZES)
def test_a_streams_parts_keep_their_shapes(size):
    text = "x" * size
    message, metadata = split([{"type": "tool", "id": "m", "content": text, "artifact": text}, {"node": "n"}])
    assert (message["id"], metadata) == ("m", {"node": "n"})
    asked = split({"__interrupt__": [{"id": id, "value": text} for id in "abc"]})
    assert [each["id"] for each in asked["__interrupt__"]] == [*"abc"]


def peers(count, **more):
    rows = [{"id": number, **more} for number in range(count)]
    for row in rows:
        row["peers"] = [other for other in rows if other is not row]
    return rows


@pytest.mark.parametrize(
    "row",
    [{"body": "x" * 50_000, "doc": {"type": "doc", "content": []}}, {"type": "row", "content": "x" * 50_000}],
    ids=["holds one", "is one"],
)
def test_a_result_is_stored_by_reference_though_its_rows_look_like_messages(row):
    sent, rows = [], [row] * 100
    done = FinishAction("key", False, Serializer().pack(rows), rows, False, False, False)
    smaller = LargeValues("thread", sent.append, threading.Lock()).with_references(done)
    assert len(smaller.result) + len(json.dumps(smaller.shown)) < 10_000
    assert len([each for each in sent if isinstance(each, KeepValue)]) == 1


def test_a_second_reference_to_a_part_that_refers_to_itself_keeps_its_data():
    user = {"name": "ann"}
    user["me"] = user
    both = {"owner": user, "author": user}
    for seen in (to_masked_json(both), Serializer().unpack(Serializer().pack(both))):
        assert seen["author"]["name"] == "ann"


@pytest.mark.parametrize(
    ("data", "hidden"),
    [
        ({"env": "X=1\npassword=hunter2\n"}, "hunter2"),
        ({"env": "X=1\n" + "sk-" + "aB3" * 9 + " "}, "aB3"),
        ({"note": "a\nEMP-123456 b"}, "123456"),
        ({"address ": "1 Main St"}, "Main"),
        ({"password": {"a": "x]y", "b": "hunter2"}}, "hunter2"),
    ],
)
def test_a_preview_of_json_hides_what_the_whole_would(data, hidden):
    redact, rows = Redactor(Settings(patterns=(r"\bEMP-\d{6}",))), [data, *["word"] * 50_000]
    for whole in (rows, json.dumps(rows)):
        preview = Splitter().in_json(whole)
        assert (hidden in preview, hidden in redact(preview), "word" in redact(preview)) == (
            True,
            False,
            True,
        )


def test_parts_that_all_refer_to_one_another_are_not_written_for_every_path():
    shown = json.dumps(to_masked_json(peers(30, tags=["shared"])))
    assert 30 <= shown.count('"id"') == shown.count('["shared"]') <= 130
    stored = json.dumps(Serializer().unpack(Serializer().pack(peers(20, held={"lock": threading.Lock()}))))
    assert 20 <= stored.count('"id"') == stored.count('"lock"') <= 120


def test_a_preview_can_be_repeated_only_so_often(monkeypatch):
    monkeypatch.setattr(large_values, "MAX_REPEATED_BYTES", 20)
    content_of = large_values.limiting_repeats(lambda digest: digest.encode() * 10)
    assert [content_of(digest)[:1] for digest in "abcaa"] == [b"a", b"b", b"c", b"a", b"a"]
    with pytest.raises(ValueTooLarge):
        content_of("b")


@pytest.mark.parametrize("secret", ["Xk29fj3kLm0pQ7rT!aB", 'Xk29fj3k"Lm0p\\Q7rTaB'])
def test_a_preview_can_still_be_masked_wherever_it_is_cut(secret):
    for before in range(3950, 4010):
        text = f"{'word ' * 1000}"[:before] + f" {secret} {'more ' * 100}"
        with masking([secret]):
            assert "Xk29" not in mask(start_of(text)) + mask(start_of({"a": text}))


def test_redaction_leaves_the_marker_of_a_history_alone():
    redact = Redactor(Settings(fields=("number",), patterns=(r"\b\d{6}\b",)))
    marker = {histories.EARLIER: 30, "characters": 123456, "numbers": [[1, 30]]}
    assert redact({"messages": [marker]}) == {"messages": [marker]}
    assert redact(marker | {"numbers": "li@example.com"})["numbers"] == "[redacted]"
