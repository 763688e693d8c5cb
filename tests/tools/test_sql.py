import sqlite3
from contextlib import closing

import pytest
from langchain_core.tools import ToolException

from console import vault
from console.models import Database
from console.tools.built_in import BUILT_IN
from console.tools.databases import connect_read_only

SCHEMA = """
CREATE TABLE orders (id integer, item text, total numeric, placed date);
INSERT INTO orders VALUES
    (1, '茶壶', 20, '2026-03-01'), (2, '100% wool', 30, '2026-03-02'), (3, NULL, 40, '2026-04-01');
CREATE TABLE salaries (amount integer);
INSERT INTO salaries VALUES (9000);
CREATE VIEW headcount AS SELECT count(*) AS people FROM salaries;
"""


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def place(request, tmp_path_factory):
    if request.param == "sqlite":
        with closing(sqlite3.connect(file := tmp_path_factory.mktemp("sql") / "销售 #1?.db")) as connection:
            connection.executescript(SCHEMA)
        return {"file": str(file)}
    postgres = request.getfixturevalue("postgres")
    postgres.execute(SCHEMA.replace("%", "' || chr(37) || '"), database=(name := postgres.create_database()))
    return {"url": vault.encrypt(postgres.url(name))}


@pytest.fixture
def sales(db, place):
    return Database.objects.create(name="sales", tables=["orders", "headcount", "gone"], max_rows=2, **place)


def run(sql, **more):
    return BUILT_IN["run_sql"].invoke({"sql": sql, **more})


def test_only_the_allowed_tables_are_described(sales):
    described = BUILT_IN["describe_tables"].invoke({})["sales"]
    assert {name: list(columns) for name, columns in described["tables"].items()} == {
        "orders": ["id", "item", "total", "placed"],
        "headcount": ["people"],
    }
    assert described["missing"] == ["gone"]


def test_rows_are_capped(sales):
    assert run("SELECT id, item, placed FROM Orders ORDER BY id; -- all") == {
        "columns": ["id", "item", "placed"],
        "rows": [[1, "茶壶", "2026-03-01"], [2, "100% wool", "2026-03-02"]],
        "truncated": True,
    }
    assert run("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n")["rows"] == [
        [1],
        [2],
    ]


def test_ordinary_queries_work(sales):
    month = "strftime('%Y-%m', placed)" if sales.file else "to_char(date_trunc('month', placed), 'YYYY-MM')"
    schema = "main" if sales.file else "public"
    for sql, rows in {
        f"SELECT {month} AS month, count(*) FROM orders GROUP BY 1 ORDER BY 1": [
            ["2026-03", 2],
            ["2026-04", 1],
        ],
        "WITH big AS (SELECT * FROM orders WHERE total > 35) SELECT big.id FROM big JOIN big b ON b.id = big.id": [
            [3]
        ],
        f"SELECT upper(coalesce(item, '')) FROM {schema}.orders WHERE item LIKE '100%'": [["100% WOOL"]],
        "SELECT people FROM headcount UNION ALL SELECT max(id) / 2 FROM orders": [[1], [1]],
        "SELECT rank() OVER (ORDER BY total DESC) FROM orders ORDER BY id LIMIT 1": [[3]],
        f"SELECT '{'x' * 1001}'": [["x" * 1000 + "…"]],
    }.items():
        assert run(sql)["rows"] == rows


def test_anything_else_is_refused(sales):
    for sql, cause in {
        "DELETE FROM orders": "Only a SELECT",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone": "Only a SELECT",
        "SELECT * INTO copy FROM orders": "Only a SELECT",
        "SELECT * FROM orders FOR UPDATE": "Only a SELECT",
        "PRAGMA table_info(salaries)": "Only a SELECT",
        "SELECT 1; DROP TABLE orders": "exactly one",
        " ": "exactly one",
        "SELECT 'open": "cannot be read",
        "SELECT " + "(" * 2000: "cannot be read",
        "SELECT nope FROM orders": "nope",
        "SELECT * FROM salaries": "salaries is not allowed. These are: orders",
        "SELECT (SELECT amount FROM salaries) FROM orders": "salaries is not allowed",
        "SELECT * FROM orders, sqlite_master": "not allowed",
        "SELECT * FROM other.orders": "other.orders is not allowed",
        "SELECT 9000 IN salaries": "After IN",
        "WITH salaries AS (SELECT * FROM salaries) SELECT * FROM salaries": "with salaries",
        "SELECT * FROM (WITH salaries AS (SELECT 1) SELECT 1) a, salaries": "with salaries",
        "SELECT * FROM (TABLE salaries) a": "not allowed|cannot be read",
        "SELECT query_to_xml('SELECT * FROM salaries', true, true, '')": "query_to_xml is not allowed",
        "SELECT * FROM pragma_table_info('salaries')": "not from a function",
        "SELECT a.current_setting FROM lower('port') a": "not from a function",
        "SELECT a.current_setting FROM orders, LATERAL unnest(string_to_array('port', ',')) a": "not from a function",
        "SELECT ('port'::text).current_setting": "not from a function",
    }.items():
        with pytest.raises(ToolException, match=cause):
            run(sql)


def test_the_connection_itself_cannot_write(sales):
    with pytest.raises(ToolException, match=r"read-?only"), connect_read_only(sales) as connection:
        connection.execute("DELETE FROM orders")


def test_a_slow_query_is_stopped(sales):
    Database.objects.update(seconds=1)
    with pytest.raises(ToolException, match="stopped after 1 s"):
        run("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n")


def test_with_several_databases_one_must_be_named(sales, tmp_path):
    Database.objects.create(name="absent", file=str(tmp_path / "absent.db"), tables=["orders"])
    with pytest.raises(ToolException, match="one of: absent, sales"):
        run("SELECT 1")
    with pytest.raises(ToolException, match="absent: unable to open"):
        run("SELECT 1", database="absent")
    assert run("SELECT 1", database="sales")["rows"] == [[1]]
    described = BUILT_IN["describe_tables"].invoke({})
    assert "unable to open" in described["absent"]["error"]
    assert "orders" in described["sales"]["tables"]
    assert not list(tmp_path.iterdir())
