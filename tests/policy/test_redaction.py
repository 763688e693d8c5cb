import copy
import json
import uuid
from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.policy.redaction import REDACTION_TIMED_OUT, Redactor, Settings, StreamRedactor, pattern_error
from console.protocol.large_values import Splitter, read_preview
from tests.policy.personal_data import FIELDS, HIDDEN

SETTINGS = Settings(fields=("date of birth",), patterns=(r"EMP-\d{6}", r"工号：(?P<hide>\w+)"))


@pytest.fixture
def hide():
    return Redactor(SETTINGS)


@pytest.mark.parametrize("around", ["{}", "Use {}.", "请用{}联系", "a,{},b"])
def test_each_kind_is_hidden_wherever_it_stands(hide, around):
    for mask, texts in HIDDEN.items():
        assert {text: hide(around.format(text)) for text in texts} == dict.fromkeys(
            texts, around.format(mask)
        )


def test_named_fields_are_hidden_in_text(hide):
    assert {text: hide(text) for text in FIELDS} == FIELDS


def test_ordinary_text_stays(hide):
    texts = [
        *("2026-03-04 12:30:45,123", "2026-03-04T12:30:45.123456+08:00", "1772627445123", "0.13812345678"),
        *("Order 1002 costs 1,234,567.89", "4111111111111112", "10.200.100.1000", "task-management-overview"),
        *("hotel: Ritz", "langchain@1.2.3", "We address this: soon", '{"a":  1}', "[not json"),
        *(str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))) for number in range(300)),
    ]
    assert [hide(text) for text in texts] == texts


def test_a_value_is_copied_with_its_named_fields_hidden(hide):
    value = {
        "shippingAddress": {"city": "Leeds"},
        "address_line_2": "Flat 4",
        "联系电话": "5551",
        "date_of_birth": "1990",
        "to": [13812345678, 12.5],
        "hotel": "Ritz",
        "send_email": True,
        "seen": {"a@example.com": 1, "b@example.com": 2},
        "result": json.dumps({"地址": "北京", "n": 1}),
    }
    before = copy.deepcopy(value)
    assert hide(value) == {
        **dict.fromkeys(["shippingAddress", "address_line_2", "联系电话", "date_of_birth"], "[redacted]"),
        "to": ["[phone]", 12.5],
        "hotel": "Ritz",
        "send_email": True,
        "seen": {"[e-mail]": 1, "[e-mail] 2": 2},
        "result": '{"地址": "[redacted]", "n": 1}',
    }
    assert value == before


def test_no_setting_garbles_what_pages_are_built_from():
    event = {"call": 12, "place": "a1", "tool": "pay", "duration_ms": 5, "args": {"place": "Leeds"}}
    hide = Redactor(Settings(fields=("place", "call"), patterns=(r"\d+",)))
    assert hide.record(event) == event | {"args": {"place": "[redacted]"}}


PARTS = [*(text for texts in HIDDEN.values() for text in texts), *FIELDS, "fine", "好的", "1002"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from([" ", ", ", "\n", "。"])), max_size=6),
    st.integers(1, 9),
)
def test_text_in_pieces_is_hidden_as_it_is_whole(parts, size):
    text = "".join(part + gap for part, gap in parts) + "\n!\n"
    growing, shown = StreamRedactor(Redactor(SETTINGS)), ""
    for start in range(0, len(text), size):
        offset, piece = growing.add(start, text[start : start + size])
        assert offset == len(shown)
        shown += piece
    assert shown == Redactor(SETTINGS).text(text)


def test_a_follower_that_missed_the_start_of_a_number_does_not_get_its_end(hide):
    growing = StreamRedactor(hide)
    assert growing.add(20, "1234 5678")[1] == ""
    assert growing.add(29, " today. Thanks! ") == (20, "Thanks! ")


def test_a_pattern_that_would_never_end_hides_the_text_and_spares_the_next():
    hide, bait = Redactor(Settings(patterns=("(x|xx)+y",))), "y" + "x" * 90 + "!y"
    assert hide([bait] * 50) == [REDACTION_TIMED_OUT] * 50
    assert hide("an xy and more") == "an [redacted] and more"
    assert StreamRedactor(hide).add(0, bait)[1] == ""


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("EMP-(", "not a regular expression"),
        (r"\d*", "no text"),
        ("(a|aa)+$", "too long"),
        ("((a{999}){999}){999}", "multiplied"),
        ("(?x)a{9 9 9}", "flag x"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause(pattern, cause):
    assert cause in pattern_error(pattern)


PHOTO = b64encode(b"\xff\xd8\xff" + b"Exif: taken at home. " * 10_000).decode()


@pytest.mark.parametrize("padding", range(4))
@pytest.mark.parametrize("form", ["{}", "data:image/jpeg;base64,{}", '{{"note": "PAD", "photo": "{}"}}'])
def test_the_preview_of_an_image_keeps_its_reference_and_none_of_its_bytes(hide, form, padding):
    preview = read_preview(Splitter().in_json(form.replace("PAD", "x" * padding).format(PHOTO)))
    hidden = read_preview(hide(preview.text))
    assert (hidden.digest, "[image" in hidden.start, PHOTO[:16] in hidden.start) == (
        preview.digest,
        True,
        False,
    )


@pytest.mark.parametrize("rest", ['{"passport": 12345678}\n', "Write to bob@example.com soon. "])
def test_a_preview_keeps_what_follows_its_first_json_value(hide, rest):
    start = read_preview(hide(Splitter().in_json('{"passport": 12345678}\n' + rest * 10_000))).start
    assert start.count("[redacted]") + start.count("[e-mail]") > 100
    assert ("12345678" in start, "bob@" in start) == (False, False)
