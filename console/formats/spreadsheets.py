"""Writes CSV whose cells a spreadsheet reads as text, never as formulas."""

import csv
import io
import re
from collections.abc import Iterable

BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel reads UTF-8 in the computer's own code page.
MAX_CELL_LENGTH = 32_000  # Excel spills text beyond 32,767 characters into other cells.

# Where commas are decimal points, a spreadsheet starts a cell after a semicolon, whatever the quotes say.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*+[-=+@＝＋－＠])|^(?=[\t\r\n])')


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(map(_escape_cell, row) for row in rows)
    return file.getvalue()


def _escape_cell(value: object) -> str:
    text = _FORMULA.sub("'", ("" if value is None else str(value))[: MAX_CELL_LENGTH + 1])
    # Excel counts in UTF-16.
    kept = text.encode("utf-16-le")[: 2 * MAX_CELL_LENGTH].decode("utf-16-le", "ignore")
    return text if kept == text else f"{kept}… [cut]"
