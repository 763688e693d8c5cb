import copy
import json
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.policy.redaction import REDACTION_TIMED_OUT, Redactor, Settings, StreamRedactor, pattern_error

SETTINGS = Settings(fields=("date of birth",), patterns=(r"EMP-\d{6}", r"工号：(?P<hide>\w+)"))
HIDDEN = {
    "[phone]": [
        *("13812345678", "138 1234 5678", "138-1234-5678", "+86 138 1234 5678", "8613812345678"),
        *("１３８１２３４５６７８", "010-12345678", "(0755) 8888 6666", "(415) 555-0132", "415.555.0132"),
        *("+1 (415) 555-0132", "+44 20 7946 0958", "020 7946 0958", "138\u00a01234\u00a05678"),
    ],
    "[e-mail]": ["li.na+shop@example.com.cn", "josé@example.org", "13812345678@example.com"],
    "[id number]": ["11010519491231002X", "110105 19491231 002x", "110105491231002", "078-05-1120"],
    "[card number]": [
        *("4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005"),
        *("6222 0212 3456 7890 123", "6222021234567890123", "4111 1111 1111 1111 737"),
    ],
    "[key]": [
        *("sk-proj-" + "aB3" * 9, "AKIA" + "Q7" * 8, "aoc_" + "x-Y_" * 9, "eyJhbGciOiJub25lIn0.e30.c2ln"),
        "-----BEGIN RSA PRIVATE KEY-----\nMIIB\nAAAA\n-----END RSA PRIVATE KEY-----",
    ],
    "[redacted]": ["EMP-004211"],
}
FIELDS = {
    'got {"shipping_address": "1 Elm St, Leeds", "n": 2}': 'got {"shipping_address": [redacted], "n": 2}',
    "got {'address': {'city': 'Leeds', 'at': [1]}, 'n': 2}": "got {'address': [redacted], 'n': 2}",
    'ship(billingAddress="1 Elm St", n=2)': "ship(billingAddress=[redacted], n=2)",
    "**Address:** 1 Elm St, Leeds\nThanks": "**Address:** [redacted]\nThanks",
    "收货地址：北京市朝阳区建国路88号。谢谢": "收货地址：[redacted]。谢谢",
    "Date of birth: 1 May 1990": "Date of birth: [redacted]",
    "工号：A17 在岗": "工号：[redacted] 在岗",
    "Authorization Bearer abcdefgh12345678": "Authorization Bearer [key]",
    r"'a\n13812345678 \u8bdd13812345678\nli@example.com'": r"'a\n[phone] \u8bdd[phone]\n[e-mail]'",
}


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
