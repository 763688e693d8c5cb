import json

import pytest

from console.policy.previews import with_previews
from console.policy.redaction import Redactor, Settings
from console.protocol.large_values import LARGE_BYTES, Preview, expand_json, read_preview
from tests.policy.personal_data import HIDDEN

DIGEST = "13812345678".ljust(64, "f")
SHAPES = {
    "text": "word " * 400_000,
    "rows": [{"id": n} for n in range(100_000)],
    "messages": {"messages": [{"role": "user", "content": f"{n} " * 9000} for n in range(90)]},
    "parts": {f"part {n}": f"{n} " * 50_000 for n in range(10)},
    "small parts": {f"part {n}": "a" * 7000 for n in range(99)},
    "keys": {"k" * 1_000_000: "a" * 9000},
    "nested": [[[f"{a}{b}{c} " * 3000 for a in range(5)] for b in range(5)] for c in range(5)],
}


def redacted_start(start):
    found = read_preview(Redactor(Settings())(Preview(start, 2125550132, DIGEST).text))
    assert (found.size, found.digest) == (2125550132, DIGEST)
    return found.start


@pytest.mark.parametrize("shape", SHAPES)
def test_any_large_value_is_bounded_and_can_be_put_together_again(shape):
    shortened = with_previews(SHAPES[shape], taken=(taken := {}))
    assert len(json.dumps(shortened)) < 1.1 * LARGE_BYTES
    assert expand_json(shortened, taken.get) == SHAPES[shape]


def test_a_reply_keeps_the_shape_that_pages_read():
    calls = [{"name": "write", "id": str(n), "args": {"text": "a " * 9000}} for n in range(30)]
    reply = with_previews({"call": 1, "reply": {"content": "", "tool_calls": calls}}, 2)["reply"]
    assert [call["name"] for call in reply["tool_calls"]] == ["write"] * 30


def test_a_previews_beginning_is_redacted_and_its_reference_is_not():
    assert redacted_start("Ask li@example.com about it. ") == "Ask [e-mail] about it. "
    assert redacted_start("Fine.\nAddress: 1 Elm ") == "Fine.\n"


@pytest.mark.parametrize("text", [text for mask in [*HIDDEN][:-1] for text in HIDDEN[mask]])
def test_a_preview_that_ends_inside_personal_data_does_not_show_that_half(text):
    for length in range(1, len(text)):
        start = redacted_start(f"Use, {text[:length]}").removeprefix("Use, ")
        assert not any(map(str.isdigit, start)), text[:length]
        assert start == "" or start.startswith("["), text[:length]


def test_fields_are_found_in_half_of_a_json_text():
    text = json.dumps([{"地址": "建国路88号", "n": 1}, {"address": {"city": "Leeds", "street": "Elm"}}])
    assert redacted_start(text[:-12]) == '[{"地址": [redacted], "n": 1}, {"'
