from typing import Annotated, Any

from langchain_core.tools import ToolException, tool
from pydantic import Field

from console.models import Database
from console.protocol.values import as_text, to_masked_json
from console.tools.databases import connect_read_only
from console.tools.settings import pick_by_name

_MAX_CELL_CHARACTERS = 1000


@tool
def run_sql(
    sql: Annotated[str, Field(max_length=10_000, description="One SELECT, in the database's dialect.")],
    database: Annotated[str, Field(description="Its name, if there is more than one.")] = "",
) -> dict[str, Any]:
    """Run one read-only SQL query on the tables that describe_tables lists. Rows past a limit are left out."""
    from console.policy.sql import BadQuery, validate_query

    source = pick_by_name(Database.objects.all(), database)
    try:
        query = validate_query(sql, source.dialect, source.tables)
    except BadQuery as error:
        raise ToolException(str(error)) from error
    with connect_read_only(source) as connection:
        # With a name, PostgreSQL's cursor leaves the rows that are not fetched on the server.
        cursor = connection.cursor() if source.file else connection.cursor("rows")
        try:
            rows = cursor.execute(query).fetchmany(source.max_rows + 1)
            columns = [column[0] for column in cursor.description]
        finally:
            cursor.close()
    kept = [list(map(_format_cell, row)) for row in rows[: source.max_rows]]
    return {"columns": columns, "rows": kept, "truncated": len(rows) > len(kept)}


def _format_cell(value: Any) -> Any:
    value = f"[{len(value)} bytes]" if isinstance(value, bytes) else to_masked_json(value)
    text = as_text(value)
    return value if len(text) <= _MAX_CELL_CHARACTERS else f"{text[:_MAX_CELL_CHARACTERS]}…"
