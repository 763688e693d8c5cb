"""The check itself, on effects files that are known to be good or bad."""

import pytest

from tests.chaos.journal import violations


def lines(story):
    """`NAME` or `NAME:AMOUNT` is a line about one action, and `L1` to `L3` is a change of level."""
    for word in story.split():
        name, _, amount = word.partition(":")
        if name.startswith("L"):
            yield {"name": "level", "key": name}
        else:
            yield {"name": name, "key": "k", "pid": 1} | ({"amount": int(amount)} if amount else {})


@pytest.mark.parametrize(
    ("story", "broken"),
    [
        ("reached note:5", None),
        ("reached allowed:5 reached refund:5", None),
        ("reached L1 note:5", None),
        ("L1 reached L3 note:5", None),
        ("reached L2 again:5 reached note:5", None),
        ("reached rejected", None),
        ("stale:5 reached note:6", None),
        ("stale:5 reached note:5", "ran for a replaced worker"),
        ("reached note:5 reached note:6", "ran twice"),
        ("reached refund:5", "ran unapproved"),
        ("reached refund:5 allowed:5", "ran unapproved"),
        ("allowed:1 reached refund:5", "ran unapproved"),
        ("again:5 reached refund:5", "ran unapproved"),
        ("L2 reached note:5", "ran unapproved"),
        ("L2 reached rejected L3 reached note:5", "ran unapproved"),
        ("allowed:5 reached wipe:5", "ran unapproved"),
        ("allowed:5 L1 reached refund:5 L3", "ran after L1"),
        ("reached allowed:5", "never ran"),
    ],
)
def test_the_check_names_the_promise_that_was_broken(story, broken):
    assert violations(lines(story), owed=["k"]) == ([(broken, "k")] if broken else [])
