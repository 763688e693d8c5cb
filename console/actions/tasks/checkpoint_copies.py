"""Copies rows of LangGraph's tables from one thread to another."""

from collections.abc import Mapping

from django.db import connection


def copy_checkpoint_rows(conditions: Mapping[str, str], **values: str) -> None:
    """`conditions` has the SQL that chooses the rows of each table. `values` has `source`, `target` and its own."""
    with connection.cursor() as cursor:
        for table, wanted in conditions.items():
            cursor.execute(f"SELECT * FROM {table} LIMIT 0")
            columns = ", ".join(f'"{each[0]}"' for each in cursor.description if each[0] != "thread_id")
            cursor.execute(
                f"INSERT INTO {table} (thread_id, {columns}) SELECT %(target)s, {columns} FROM {table} "
                f"WHERE thread_id = %(source)s AND {wanted} ON CONFLICT DO NOTHING",
                values,
            )
