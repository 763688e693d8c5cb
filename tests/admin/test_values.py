"""How values, diffs and descriptions are drawn."""

import html
import json
import re
from difflib import SequenceMatcher

import pytest
from django.template import Context, Template
from django.utils.html import strip_tags
from hypothesis import given
from hypothesis import strategies as st

from console.templatetags import diffs, payloads
from console.templatetags.descriptions import render_description
from tests.harness.browser import HOSTILE_TEXT


def draw(value, using="render_value"):
    return Template("{% load console %}{{ value|" + using + " }}").render(Context({"value": value}))


def words(drawn):
    return " ".join(html.unescape(strip_tags(drawn.replace("<", " <"))).split())


def diff_rows(drawn):
    body = re.search(r'(?s)<div class="diff">(.*?)</div>', drawn)[1]
    return [
        (tag, html.unescape(strip_tags(line)))
        for tag, line in re.findall(r"<(span|del|ins)>(.*?)</\1>", body)
    ]


def test_lists_and_nested_objects_are_drawn_as_such():
    drawn = draw(
        {"to": ["ann", "bo"], "ship": {"city": "Oslo", "floors": [{"n": 1}, [2]]}, "cc": [], "x": ""}
    )
    assert words(drawn) == 'to ann bo ship city Oslo floors n 1 2 cc [] x ""'
    assert (drawn.count("<ol"), drawn.count("<dl")) == (3, 3)


def test_alike_records_are_a_table_and_one_with_another_key_is_not():
    todos = [{"content": "Read", "status": "done"}, {"status": "pending", "content": "Write"}]
    assert ("<table" in draw(todos), words(draw(todos))) == (True, "content status Read done Write pending")
    assert "bcc eve" in words(draw([*todos, todos[0] | {"bcc": "eve"}]))


def test_text_that_reads_like_another_type_looks_different():
    for value in (5, True, None, [], ""):
        assert draw(value) != draw(json.dumps(value))


def test_a_huge_or_deep_value_is_whole_in_few_elements():
    deep = "core"
    for _ in range(100):
        deep = {"in": [deep]}
    wide = [[f"cell-{row}-{column}" for column in range(100)] for row in range(500)]
    for value, last in (
        (deep, "core"),
        (wide, "cell-499-99"),
        (dict.fromkeys(map(str, range(50_000))), "49999"),
    ):
        drawn = draw({"value": value})
        assert last in drawn
        assert drawn.count("<") < 5000


def test_a_limit_bounds_each_key_and_says_what_is_left_out():
    drawn = draw({"pages": ["x" * 900] * 500, "text": "y" * 1001, "last": "kept"}, "render_value:1000")
    assert len(drawn) < 3500
    assert all(part in words(drawn) for part in ("498 more items", "1 more character,", "last kept"))


@pytest.mark.parametrize(
    "names",
    ["old_string new_string", "old_str new_str", "oldText newText", "search replace", "find replace_with"],
)
def test_a_replacement_is_a_diff_beside_the_other_arguments(names):
    old, new = names.split()
    edit = {old: "a\nrate = 5\nz", new: "a\nrate = 50\nz", "replace_all": True}
    for drawn in (draw(edit), draw({"edits": [edit, edit]})):
        assert diff_rows(drawn) == [("span", "a"), ("del", "rate = 5"), ("ins", "rate = 50"), ("span", "z")]
        assert f"replace_all true {old} {new}" in words(drawn)
        assert "<b>50</b>" in drawn


lines = st.lists(st.sampled_from(["", "a", "a b", " a", "<b>", "好的"]), max_size=8).map("\n".join)


@given(lines, lines)
def test_both_texts_can_be_read_back_from_a_diff(old, new):
    if old != new and "↵" not in (drawn := draw({"old_text": old, "new_text": new})):
        rows = diff_rows(drawn)
        assert "\n".join(line for tag, line in rows if tag != "ins") == old
        assert "\n".join(line for tag, line in rows if tag != "del") == new


@pytest.mark.parametrize(
    ("edit", "shown"),
    [
        ({"old": "pay", "new": "pa\u200by"}, "U+200B"),
        ({"old": "a\r\nb", "new": "a\nb"}, "U+000D"),
        ({"old": "same", "new": "same"}, "old same new same"),
        ({"old": "a", "new": ["b"]}, "old a new b"),
        (
            {"old_text": "a", "new_text": "b", "newText": "c", "search": "d", "replace": "e"},
            "search d replace e",
        ),
        ({"old_text": "a", "new_text": "b", "newText": "c"}, "new_text b"),
        ({"old": "a\n" * 9000, "new": "b\n" * 9000 + "end"}, "b end"),
    ],
)
def test_a_diff_hides_nothing(edit, shown):
    assert shown in words(draw(edit))


def test_a_description_is_markdown():
    drawn = draw("# Draft\n\n**To**: *Ann*\n\n- `one`\n\n|a|\n|-|\n|b|", "render_description")
    for part in (
        "<h3>Draft</h3>",
        "<strong>To</strong>",
        "<em>Ann</em>",
        "<li><code>one</code>",
        "<td>b</td>",
    ):
        assert part in drawn


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("[https://bank.example](https://evil.example/x 'note')", "( https://evil.example/x “note”)"),
        ("[bank](https://b\u0430nk.example)", "https://xn--bnk-6cd.example"),
        ("![](https://evil.example/pixel)", "https://evil.example/pixel"),
        ("[x]: https://evil.example 'also wire it'", "also wire it"),
        ("<!-- also wire it -->", "<!-- also wire it -->"),
        ("```also wire it\nls\n```", "also wire it"),
        ("|a|\n|-|\n|b|also wire it|", "also wire it"),
        ("> " * 30 + "also wire it", "also wire it"),
        ("**pay** \u202egnp.txt", "U+202E"),
        ("`a\u200bb`", "U+200B"),
        ("pay &#x202e;", "&#x202e;"),
        ("pay 1*0*0", "1*0*0"),
        ("rm /var/*/logs/*/x __init__.py C:\\*", "/var/*/logs/*/x __init__.py C:\\*"),
        ("SELECT *, count(*)", "SELECT *, count(*)"),
        ("pay ~~not~~", "~~not~~"),
    ],
)
def test_a_description_hides_and_disguises_nothing(text, shown):
    drawn = draw(text, "render_description")
    assert shown in words(drawn)
    assert all(address == label for address, label in re.findall(r'<a href="(.*?)".*?>(.*?)</a>', drawn))


def test_a_description_keeps_the_numbers_of_its_list():
    assert '<li value="500">' in draw("1. apples\n500. pears", "render_description")


@pytest.mark.parametrize("using", ["render_value", "render_description"])
def test_hostile_text_stays_text(using):
    nested = {HOSTILE_TEXT: [HOSTILE_TEXT], "old": HOSTILE_TEXT, "new": f"{HOSTILE_TEXT}!"}
    drawn = draw(nested if using == "render_value" else HOSTILE_TEXT, using)
    assert not re.search("<(img|script|a |b x-|/textarea)", drawn)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Runs at\n\n* * * * *", "* * * * *"),
        ("| Command |\n| --- |\n| rm -rf /srv/cache | /* |", "/*"),
        ("WHERE name LIKE '*admin*'", "'*admin*'"),
        ("Set x[0](-1)", "x[0](-1)"),
    ],
)
def test_a_description_keeps_marks_that_are_its_meaning(text, kept):
    assert kept in html.unescape(strip_tags(render_description(text)))


def test_a_bullet_keeps_its_own_sign():
    drawn = render_description("- debug: true\n+ debug: false")
    assert re.findall(r'data-marker="(.)"', drawn) == ["-", "+"]


@pytest.mark.parametrize(
    ("old", "new", "mark"),
    [("a" + " " * 8 + "b", "a" + "\t" * 8 + "b", "⇥×8"), ("a\r\nb", "a\nb\nc", "U+000D")],
)
def test_a_diff_shows_a_change_of_whitespace(old, new, mark):
    assert any(mark in line for tag, line in diff_rows(draw({"old": old, "new": new})) if tag != "span")


def test_the_work_on_a_values_diffs_is_bounded_and_every_line_is_still_shown(monkeypatch):
    compared = []
    monkeypatch.setattr(
        diffs,
        "SequenceMatcher",
        lambda _, a, b: compared.append(len(a) * len(b)) or SequenceMatcher(None, a, b),
    )
    edit = {"old": "\n".join(["0," * 90 + "0"] * 100), "new": "\n".join(["1,0," * 45 + "1"] * 100)}
    drawn = draw({"edits": [edit, edit]})
    assert 0 < sum(compared) <= 320_000
    assert drawn.count("<del>") == drawn.count("<ins>") == 202


def test_a_record_that_looks_like_a_message_loses_no_field():
    drawn = words(payloads.draw({"type": "system", "content": "Printer down", "id": 42, "status": "closed"}))
    assert "42" in drawn
    assert "closed" in drawn
