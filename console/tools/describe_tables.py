from typing import Annotated, Any

from langchain_core.tools import ToolException, tool
from pydantic import Field

from console.models import Database
from console.tools.databases import connect_read_only
from console.tools.settings import load_rows, pick_by_name

_COLUMNS_SQL = {
    "sqlite": "SELECT name, type FROM pragma_table_xinfo(:table, :schema)",
    "postgres": """
        SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = to_regclass(concat_ws('.', quote_ident(%(schema)s), quote_ident(%(table)s)))
        AND attnum > 0 AND NOT attisdropped ORDER BY attnum
    """,
}


@tool
def describe_tables(
    database: Annotated[str, Field(description="Leave it empty to describe them all.")] = "",
) -> dict[str, Any]:
    """List the databases and tables that run_sql can read, with their columns. Call it before writing SQL."""
    if database:
        return {database: describe_database(pick_by_name(Database.objects.all(), database))}
    found = {}
    for each in load_rows(Database.objects.all()):
        try:
            found[each.name] = describe_database(each)
        except ToolException as error:  # Still describe the others if one is down.
            found[each.name] = {"error": str(error)}
    return found


def describe_database(database: Database) -> dict[str, Any]:
    tables = {}
    with connect_read_only(database) as connection:
        for name in database.tables:
            schema, _, table = name.rpartition(".")
            found = connection.execute(
                _COLUMNS_SQL[database.dialect], {"schema": schema or None, "table": table}
            )
            tables[name] = dict(found.fetchall())
    return {
        "dialect": database.dialect,
        "tables": {name: columns for name, columns in tables.items() if columns},
        "missing": [name for name, columns in tables.items() if not columns],
    }
