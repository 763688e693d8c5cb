"""The prefilters make redaction faster, and change nothing in what it hides."""

import random

import pytest

from console.policy import prefilters
from console.policy.personal_data import SENSITIVE_FIELDS, Detector
from console.policy.redaction import Redactor, Settings
from tests.policy.personal_data import FIELDS, HIDDEN

WHOLE = [*(text for texts in HIDDEN.values() for text in texts), *FIELDS, "Bearer abcdefgh12345678"]
NAMES = [
    *SENSITIVE_FIELDS,
    "Date of birth",
    "e-mail",
    "IdCard",
    "addreſs",
    "EMAİL",
    "moKıle",
    "Straße",
    "ИНН",
]
GLUE = [*" \n\t.,:=-+()@_\"'\\{}[]xXaF019。：１é", "", "", ": ", '": "', "\\n", "\\u8bdd", "**", "es", "no"]


def made_up(chance):
    def piece():
        text = chance.choice(chance.choice([WHOLE, NAMES, GLUE, GLUE]))
        at = chance.randrange(len(text) + 1)
        changed = text[:at] + chance.choice(GLUE) + text[at:]
        return chance.choice([text, text, text, text.upper(), text[:at], text[at:], changed])

    return "".join(piece() for _ in range(chance.choice([1, 3, 8, 60])))


def plain(settings):
    """A redactor that tries each pattern at every character."""
    redactor, unfiltered = Redactor(settings), Settings(settings.fields)
    vars(unfiltered)["built_in"] = [
        Detector(each.mask, each.source, validate=each.validate) for each in settings.built_in
    ]
    redactor._settings = unfiltered
    return redactor


@pytest.mark.parametrize("fields", [(), ("date of birth", "no"), ("Straße", "инн")])
@pytest.mark.parametrize("slice_characters", [7, 1 << 16])
def test_the_same_is_hidden_as_by_the_plain_patterns(monkeypatch, fields, slice_characters):
    monkeypatch.setattr(prefilters, "_SLICE_CHARACTERS", slice_characters)
    chance, fast, slow = random.Random(slice_characters), Redactor(Settings(fields)), plain(Settings(fields))
    found = 0
    for text in (made_up(chance) for _ in range(4000)):
        spans = fast.spans(text)
        assert spans == slow.spans(text), text
        found += len(spans)
    assert found > 4000


def test_the_patterns_are_tried_on_little_of_an_ordinary_text(monkeypatch):
    searched, find_all = [], prefilters.find_all

    def counting(pattern, text, start=0, end=None):
        searched.append(len(text[start:end]))
        return find_all(pattern, text, start, end)

    monkeypatch.setattr(prefilters, "find_all", counting)
    text = "Order 4211 of the hotel is on its way: two boxes, at 19.99 each. " * 2000
    redactor = Redactor(Settings())
    assert redactor([f"{text}Call 13812345678"] * 50) == [f"{text}Call [phone]"] * 50
    assert 0 < sum(searched) < 100
