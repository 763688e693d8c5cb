"""Validates that SQL is one query that reads only the allowed tables. This module is slow to import."""

from collections.abc import Iterable

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

_DEFAULT_SCHEMA = {"sqlite": "main", "postgres": "public"}
_WRITES = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock)
# sqlglot knows the ordinary functions. One that it does not know may read a file or run SQL of its own.
_EXTRA_SAFE_FUNCTIONS = frozenset(
    (
        *("age", "cardinality", "date_part", "datetime", "every", "json_array_length", "json_build_object"),
        *("jsonb_agg", "jsonb_array_length", "jsonb_build_object", "jsonb_typeof", "julianday", "make_date"),
        *("octet_length", "printf", "regexp_match", "row_to_json", "strftime", "time", "total", "unixepoch"),
    )
)


class BadQuery(ValueError):
    """The message tells the model what to change."""


def validate_query(sql: str, dialect: str, tables: Iterable[str]) -> str:
    """Return the query as sqlglot writes it. Run that, not the original, so only what was checked runs."""
    try:
        statements = [
            each for each in sqlglot.parse(sql, dialect) if each and not isinstance(each, exp.Semicolon)
        ]
        if len(statements) != 1:
            raise BadQuery("Give exactly one statement.")
        query = normalize_identifiers(statements[0], dialect)
        if not isinstance(query, exp.Query) or query.find(*_WRITES):
            raise BadQuery("Only a SELECT that changes and locks nothing is allowed.")
        for node in query.walk():
            _check_node(node)
        _restrict_tables(query, dialect, list(tables))
        # Not in SQLite, which takes a misspelt name in quotes for a string.
        return query.sql(dialect, comments=False, identify=dialect == "postgres")
    except (SqlglotError, RecursionError) as error:
        raise BadQuery(f"The SQL cannot be read: {str(error).splitlines()[0][:300]}") from error


def _check_node(node: exp.Expr) -> None:
    if (
        isinstance(node, exp.Anonymous | exp.AnonymousAggFunc)
        and node.name.lower() not in _EXTRA_SAFE_FUNCTIONS
    ):
        raise BadQuery(f"The function {node.name} is not allowed.")
    # In PostgreSQL, `value.name` calls the function `name`, and so does `alias.name` on a function's result.
    source = node.this if isinstance(node, exp.From | exp.Join | exp.Lateral | exp.Table) else None
    if isinstance(source, exp.Func) or isinstance(node, exp.Dot) or node.args.get("rows_from"):
        raise BadQuery("Select from tables and subqueries, not from a function or a value.")
    if isinstance(node, exp.In) and node.args.get("field"):  # In SQLite, it names a table.
        raise BadQuery("After IN, give a list or a subquery in brackets.")


def _restrict_tables(query: exp.Query, dialect: str, tables: list[str]) -> None:
    """Refuse other tables. A CTE's name gets a prefix, so that out of scope it cannot mean a real table."""

    def qualify(name: str) -> str:
        name = name.lower() if dialect == "sqlite" else name
        return name if "." in name else f"{_DEFAULT_SCHEMA[dialect]}.{name}"

    allowed = set(map(qualify, tables))
    ctes = [cte for cte in query.find_all(exp.CTE) if qualify(cte.alias) not in allowed]
    for table in list(query.find_all(exp.Table)):
        name = ".".join(part.name for part in table.parts)
        if qualify(name) in allowed and "." not in table.name:
            continue
        if table.db or name not in [cte.alias for cte in ctes]:
            raise BadQuery(f"The table {name} is not allowed. These are: {', '.join(tables)}.")
        table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this.copy()))
        table.set("this", exp.to_identifier(f"with {name}", quoted=True))
    for cte in ctes:
        cte.args["alias"].set("this", exp.to_identifier(f"with {cte.alias}", quoted=True))
