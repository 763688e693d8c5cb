import json
import re
from html import unescape
from itertools import islice

from console.api import task_export
from console.models import AuditEntry
from console.queries import keyset_pagination
from tests.harness.caller import Caller, csv_rows, refusal
from tests.harness.query_counts import queries_of


def exported(user, query=""):
    """The CSV's rows, once the JSON Lines and the list have been seen to hold the same tasks."""
    api = Caller(user)
    rows = csv_rows(api.get(f"tasks/export/?{query}").getvalue())
    lines = api.get(f"tasks/export/?format=jsonl&{query}").getvalue().splitlines()
    pages = [api.get(f"tasks/?{query}").json()]
    while pages[-1]["next"]:
        pages.append(api.get(pages[-1]["next"]).json())
    listed = [task["id"] for page in pages for task in page["results"]]
    assert [row["id"] for row in rows] == [json.loads(line)["id"] for line in lines] == listed
    return rows


def test_every_match_is_exported_however_far_back(make_task, operator, monkeypatch):
    monkeypatch.setattr(task_export, "BATCH_SIZE", 2)
    monkeypatch.setattr(keyset_pagination, "WINDOW", 3)
    for number in range(14):
        make_task(
            title=f"needle {number}" if number < 5 else "hay", status="failed" if number % 2 else "held"
        )
    assert [row["request"] for row in exported(operator, "q=needle")] == [f"needle {n}" for n in range(5)][
        ::-1
    ]
    assert [len(exported(operator, query)) for query in ("", "status=Failed", "q=absent")] == [14, 7, 0]


def test_a_line_is_the_task_as_the_api_gives_it_and_a_cell_is_never_a_formula(make_task, api, operator):
    task = make_task(title='=cmd("退款")\n@x', user="+ada", metadata={"n": 1}, answer="a\u2028b", cost="1e-7")
    response = api.get("tasks/export/?format=jsonl")
    assert re.fullmatch(r'attachment; filename="tasks-[\d-]+\.jsonl"', response["Content-Disposition"])
    (line,) = response.getvalue().decode().splitlines()
    assert json.loads(line) == api.get(f"tasks/{task.pk}/").json()
    (row,) = exported(operator)
    cells = [row[name] for name in ("request", "user", "metadata", "cost", "ended_at", "agent")]
    assert cells == ["'=cmd(\"退款\")\n'@x", "'+ada", '{"n": 1}', "0.0000001", "", "clerk"]


def test_it_holds_what_the_list_finds_for_that_reader_redacted(make_task, operator, viewer, requester):
    private = "13812345678"
    fields = {"answer": private, "stop_detail": private, "user": private, "metadata": {"to": private}}
    make_task(by=operator, title=f"Call {private}", **fields)
    make_task()

    assert [len(exported(user)) for user in (operator, viewer, requester)] == [2, 2, 1]
    for query in (f"q={private}", f"user={private}", f"metadata.to={private}"):
        assert [len(exported(user, query)) for user in (operator, viewer, requester)] == [1, 0, 0]
    for file_format in ("csv", "jsonl"):
        content = Caller(operator).get(f"tasks/export/?format={file_format}").getvalue().decode()
        assert (content.count("[phone]"), private in content) == (5, False)


def test_it_is_audited_without_what_was_searched_for(api):
    assert "csv, jsonl" in refusal(api.get("tasks/export/?format=xml"))
    api.get("tasks/export/?q=Ada+Lovelace&status=failed")
    entry = AuditEntry.objects.get(action="tasks.exported")
    assert (entry.actor, entry.data) == (
        "operator",
        {"format": "csv", "filters": {"q": "…", "status": "failed"}},
    )


def test_the_page_s_links_export_what_it_shows(make_task, client, operator):
    wanted, *_ = make_task(by=operator), make_task(by=operator, title="Other"), make_task()
    client.force_login(operator)
    page = client.get("/admin/tasks/?q=bill&mine=on").text
    as_csv, as_lines = map(unescape, re.findall(r'href="(/api/v1/tasks/export/.*?)"', page))
    assert [row["id"] for row in csv_rows(client.get(as_csv).getvalue())] == [str(wanted.pk)]
    assert json.loads(client.get(as_lines).getvalue())["id"] == str(wanted.pk)


def test_a_batch_makes_as_many_queries_at_30_rows_as_at_1(make_task, api):
    counts = []
    for count in (1, 29):
        for _ in range(count):
            make_task()
        for file_format in ("csv", "jsonl"):
            chunks = api.get(f"tasks/export/?format={file_format}").streaming_content
            counts.append(len(queries_of(list, islice(chunks, 2))))
    assert counts[:2] == counts[2:] != [0, 0]
