"""Importing cases, and grading by their checks."""

import json

import pytest

from console.errors import Invalid
from console.queries.access import SYSTEM
from console.releases.actions.cases import ensure_set, import_cases
from console.releases.rules.cases import ToolUse, parse_case
from console.releases.rules.grading import TaskResult, find_regressions, grade, parse_judgement
from tests.harness.caller import Caller

REQUESTS = ["Refund order 7, please", '请帮我查一下订单 8 到哪里了，\n就是那个"台灯"']
CSV = (
    'input,intent,tools_called\n"Refund order 7, please",refund,"lookup, refund"\n'
    '"请帮我查一下订单 8 到哪里了，\n就是那个""台灯""",lookup,\n'
)
OBJECTS = [
    {"input": REQUESTS[0], "intent": "refund", "tools_called": ["lookup", "refund"]},
    {"input": REQUESTS[1], "intent": "lookup", "tools_called": []},
]
SAVED = {
    "clean": CSV.encode(),
    "Excel's UTF-8": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "Unicode text": CSV.replace('",', '"\t')
    .replace("t,", "t\t")
    .replace("d,", "d\t")
    .replace("p,\n", "p\n")
    .encode("utf-16"),
    "a title, spaced headings, remarks and empty rows": (
        "Cases for March,,\n,,\n"
        + CSV.replace("input,intent,tools_called", "Request , Expected Intent,Tools called,Notes,")
        + ",,\n\n"
    ).encode(),
    "JSON Lines": "\r\n\r\n".join(map(json.dumps, OBJECTS)).encode("utf-8-sig"),
    "in a code fence": f"```csv\n{CSV}```\n".encode(),
    "an indented array": json.dumps(OBJECTS, indent=2, ensure_ascii=False).encode(),
}


@pytest.fixture
def cases(agent):
    return ensure_set(agent, "Basics", actor=SYSTEM)


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_gives_the_same_cases_however_it_was_saved(cases, content):
    assert import_cases(cases, content, actor=SYSTEM).added == 2
    assert [(case.input["messages"][0]["content"], case.checks) for case in cases.cases.all()] == [
        (REQUESTS[0], {"intent": "refund", "tools_called": [{"name": "lookup"}, {"name": "refund"}]}),
        (REQUESTS[1], {"intent": "lookup"}),
    ]
    assert vars(import_cases(cases, SAVED["clean"], actor=SYSTEM)) == {"added": 0, "already_there": 2}


@pytest.mark.parametrize("text", ["Refund €20", "退款", "Grüße", "Возврат 20 ₽"])
def test_utf_8_is_read_as_it_is(cases, text):
    import_cases(cases, f"input\n{text}\n".encode(), actor=SYSTEM)
    assert cases.cases.get().name == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Refund €20", "cp1252"), ("退款", "gbk"), ("返金", "shift_jis"), ("Refund", "utf-16-le")],
)
def test_another_encoding_is_refused_until_it_is_named(cases, admin, client, text, encoding):
    client.force_login(admin)

    def post(**query):
        url, content = f"/api/v1/sets/{cases.pk}/import/", f"input\n{text}\n".encode(encoding)
        return client.post(url, content, "text/csv", query_params=query)

    assert "not UTF-8 text. Save the file as UTF-8, or name its encoding" in post().text
    assert "There is no encoding" in post(encoding="rot13").text
    assert (post(encoding=encoding).status_code, cases.cases.get().name) == (200, text)


def test_a_european_sheet_keeps_its_accents_and_commas(cases):
    sheet = "input;max_tokens\nOù est ma commande, s'il vous plaît ?;500\n"
    import_cases(cases, sheet.encode("cp1252"), actor=SYSTEM, encoding="Windows-1252")
    assert [(case.name, case.checks) for case in cases.cases.all()] == [
        ("Où est ma commande, s'il vous plaît ?", {"max_tokens": 500})
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('input,max_tokens\n"Two\nlines",5\nHi,1.000', "Row 3: max_tokens: should be a whole number"),
        ("input,intent\nHi,greet\n,refund", "Row 3: input: is empty"),
        ("input,intent\nHi,greet\nHello, you,greet", "Row 3: column 3 has “greet” and no heading"),
        ('input\nHi\n"Hello\nBye', "Row 3: a quote is not closed"),
        ("input,intnet\nHi,greet", "Row 1: “intnet” is not known"),
        ("input,request\nHi,Hi", "Row 1: two columns stand for “input”"),
        ("input,json_schema\nHi,\nHo,{type}", "Row 3: json_schema: is not valid JSON"),
        ("input,tools_called,tools_not_called\nHi,a,a", "Row 2: a cannot be both called and not called"),
        ("Hi,greet", "needs a header with a column “input”"),
        ('{"input": "Hi"}\n\n{"input": "Ho",}', "Line 3: is not valid JSON"),
        ('{"input": "Hi"}\n"Ho"', "Line 2: should be an object"),
        ('{"input": "Hi", "fields": {"a": NaN}}', "Line 1: holds a number that is not finite"),
        ('{"input": {"messages": [{"role": "cat"}]}}', None),
        ('{"input": "Hi", "history": [{"role": "cat"}]}', "Line 1: history: should be a list of messages"),
        ("PK\x03\x04", "Save the sheet as CSV"),
        ("", "holds no cases"),
        ("input\n" + "Hi\n" * 1001, "more than the limit of 1,000 cases"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_row_is_named_with_its_cause_and_nothing_is_imported(cases, content, cause):
    cases.agent.input_schema = {"properties": {"messages": {}}}
    cases.agent.save()
    with pytest.raises(Invalid, match=cause or "Line 1: The input's messages cannot be read"):
        import_cases(cases, content.encode(), actor=SYSTEM)
    assert not cases.cases.exists()


def test_the_api_takes_a_file_as_its_body_and_hides_personal_data_from_a_viewer(cases, operator, viewer):
    file = "input,contains\nMail ann@example.com,ann@example.com"
    sent = Caller(operator).client.post(f"/api/v1/sets/{cases.pk}/import/", file, "text/csv")
    assert sent.json() == {"added": 1, "already_there": 0}
    assert "ann@" in Caller(operator).get(f"sets/{cases.pk}/cases/").text
    assert "ann@" not in Caller(viewer).get(f"sets/{cases.pk}/cases/").text


DID = TaskResult(
    "succeeded",
    "",
    'Here it is: {"order": {"total": 10.0, "zip": "010", "paid": true}}',
    {"intent": "Refund", "messages": [{"content": "secret word"}]},
    [ToolUse(name="refund", args={"amount": 10, "why": "broken"})],
    {"max_tokens": 120, "max_cost": None},
)


@pytest.mark.parametrize(
    ("key", "passing", "failing"),
    [
        ("outcome", "Succeeded", "handed over"),
        ("intent", "refund", "ref"),
        ("fields.order.total", "10", "11"),
        ("fields.order.zip", "010", "10"),
        ("fields.order.paid", "TRUE", "1"),
        ("fields", {"intent": "refund"}, {"missing": None}),
        ("contains", "HERE it | total", "here | secret word"),
        ("json_schema", '{"required": ["order"]}', '{"required": ["items"]}'),
        ("tools_called", 'refund {"amount": 10}', "refund; lookup"),
        ("tools_not_called", 'lookup, refund {"amount": 99}', "refund"),
        ("max_tokens", "120.0", "119"),
        ("max_cost", "", "100"),
    ],
)
def test_each_check_can_pass_and_fail(key, passing, failing):
    graded = [grade(parse_case({"input": "Hi", key: value}), DID, None) for value in (passing, failing)]
    assert [(marks["success"], len(faults)) for marks, faults in graded] == [(True, 0), (False, 1)]


def test_a_judge_that_gives_no_score_passes_nothing():
    case = parse_case({"input": "Hi", "judge": "It is polite."})
    replies = ['{"score": 4}', '{"score": 3}', '{"score": 9}', "Looks fine!"]
    assert [grade(case, DID, parse_judgement(reply))[0]["judge"] for reply in replies] == [
        True,
        False,
        False,
        False,
    ]


def test_a_drop_of_exactly_five_points_is_allowed():
    assert list(find_regressions({"format": [19, 20]}, {"format": [20, 20]})) == []
    assert dict(find_regressions({"format": [18, 19]}, {"format": [19, 19]})) == {
        "format": "Format validity fell from 100% to 94.7%."
    }


def test_json_in_a_cell_is_the_graphs_input_if_it_fits_and_else_a_message(cases):
    cases.agent.input_schema = {"type": "object", "properties": {"messages": {}, "topic": {}}}
    cases.agent.save()
    import_cases(cases, b'input\n"{""topic"": 1}"\n"{""order"": 1}"', actor=SYSTEM)
    assert [case.input for case in cases.cases.all()] == [
        {"topic": 1},
        {"messages": [{"role": "user", "content": '{"order": 1}'}]},
    ]
