import csv
import io
import json
from itertools import islice

import pytest

from console.actions.agents.levels import set_level
from console.api import audit
from console.formats.spreadsheets import MAX_CELL_LENGTH, as_csv
from console.models import AuditEntry
from console.queries import keyset_pagination
from tests.harness.caller import Caller, csv_rows
from tests.harness.query_counts import queries_of


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", "+1", "-1", "@SUM(A1)", "  =1", "＝1", "\tx", '"=1')),
        ("a;=1\n@b", "a;'=1\n'@b"),
        ('a-b, "退款" = c', 'a-b, "退款" = c'),
    ],
)
def test_no_cell_is_a_formula(text, cell):
    assert list(csv.reader(io.StringIO(as_csv([[text, 1]]), newline=""))) == [[cell, "1"]]


def test_a_cell_that_a_spreadsheet_would_spill_is_cut():
    assert as_csv([["😀" * MAX_CELL_LENGTH]]) == f'"{"😀" * (MAX_CELL_LENGTH // 2)}… [cut]"\r\n'


def test_the_audit_log_is_exported_whole_filtered_and_redacted_a_batch_at_a_time(
    admin, viewer, client, monkeypatch
):
    monkeypatch.setattr(audit, "BATCH_SIZE", 2)
    monkeypatch.setattr(keyset_pagination, "WINDOW", 3)
    set_level("L2", "请致电 13812345678", actor=admin)

    def queries_for_the_first_batch():
        chunks = Caller(admin).get("audit/export/").streaming_content
        return len(queries_of(list, islice(chunks, 2)))

    at_first = queries_for_the_first_batch()
    for number in range(8):
        AuditEntry.objects.create(actor="=cmd", action="note.made", subject=f"{number} for ann@example.com")
    api = Caller(admin)

    response = api.get("audit/export/")
    assert "attachment" in response["Content-Disposition"]
    rows = csv_rows(response.getvalue())
    assert [int(row["id"]) for row in rows] == list(AuditEntry.objects.values_list("pk", flat=True))
    assert (rows[0]["actor"], rows[0]["action"]) == ("admin", "audit.exported")
    assert (rows[2]["actor"], rows[2]["subject"]) == ("'=cmd", "7 for [e-mail]")
    assert queries_for_the_first_batch() == at_first > 0
    client.force_login(admin)
    for query in (
        "q=LEVEL+admin",
        "action=level.changed",
        "actor=admin&since=2020-01-01&q=L2",
        "q=13812345678",
    ):
        (row,) = csv_rows(api.get(f"audit/export/?{query}").getvalue())
        assert json.loads(row["data"])["reason"] == "请致电 [phone]"
        assert f"/api/v1/audit/export/?{query[:6]}" in client.get(f"/admin/console/auditentry/?{query}").text
    assert csv_rows(Caller(viewer).get("audit/export/?q=13812345678").getvalue()) == []
