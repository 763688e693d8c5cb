"""Reads cases from CSV or JSON Lines. Each row comes with its location, such as "Row 3" or "Line 3"."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from console.formats.text_files import NotText, decode_text
from console.policy.json_text import json_fault
from console.policy.limits import BODY_BYTES
from console.releases.rules.cases import MAX_CASES, BadCase, key_for_heading, unknown_key_error

Row = tuple[str, dict[str, Any]]

_MAX_HEADER_ROW = 20
_BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]\ufeff]|(?:#|//).*)*")
_CODE_FENCE = re.compile(r"\A```\w*$|^```\s*\Z", re.MULTILINE)  # Chat models wrap output in one.
_INDEX_COLUMN = re.compile(r"|unnamed: \d+", re.IGNORECASE)


def read_rows(content: bytes, encoding: str = "") -> list[Row]:
    if len(content) > BODY_BYTES:
        raise BadCase(f"The file is larger than the limit of {BODY_BYTES:,} bytes.")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadCase("This is a workbook or an archive. Save the sheet as CSV.")
    try:
        text = io.StringIO(decode_text(content, encoding), newline=None).read()
    except NotText as error:
        raise BadCase(
            f"{error} Save the file as UTF-8, or name its encoding, such as cp1252 or gbk."
        ) from error
    text = _CODE_FENCE.sub("", text)
    start = _skip_separators(text, 0)
    rows = list(islice(_json_rows(text) if text.startswith("{", start) else _csv_rows(text), MAX_CASES + 1))
    if not rows:
        raise BadCase("The file holds no cases.")
    if len(rows) > MAX_CASES:
        raise BadCase(f"The file holds more than the limit of {MAX_CASES:,} cases.")
    return rows


def _skip_separators(text: str, at: int) -> int:
    between = _BETWEEN_OBJECTS.match(text, at)
    return between.end() if between else at


def _json_rows(text: str) -> Iterator[Row]:
    """Also accepts objects that span several lines or are in an array."""
    decoder, at = json.JSONDecoder(), 0
    while (at := _skip_separators(text, at)) < len(text):
        location = "Line " + str(text.count("\n", 0, at) + 1)
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise BadCase(f"{location}: is not valid JSON: {json_fault(error)}") from error
        if not isinstance(value, dict):
            raise BadCase(f'{location}: should be an object, such as {{"input": "Hello"}}')
        yield location, value


def _csv_rows(text: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), BODY_BYTES))
    if not text.strip():
        return
    delimiter, header_at = _find_header(text)
    header: list[str] = []
    number = 0
    try:
        for number, cells in enumerate(_reader(text, delimiter, strict=True), 1):
            if number == header_at:
                header = _validate_header(cells)
            elif header and any(cell.strip() for cell in cells) and cells != header:
                yield f"Row {number}", _row_by_heading(header, cells)
    except csv.Error as error:
        raise BadCase(f"Row {number + 1}: a quote is not closed, or text follows it") from error
    except BadCase as error:
        raise BadCase(f"Row {number}: {error}") from error


def _reader(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_header(text: str) -> tuple[str, int]:
    """Return the delimiter and number of the first row with an input column. A title may precede it."""
    found = [
        (number, -len(cells), order, delimiter)
        for order, delimiter in enumerate(",;\t|")
        for number, cells in enumerate(islice(_reader(text, delimiter, strict=False), _MAX_HEADER_ROW), 1)
        if "input" in map(key_for_heading, cells)
    ]
    if not found:
        raise BadCase("No row names the columns. The file needs a header with a column “input”.")
    number, *_, delimiter = min(found)
    return delimiter, number


def _validate_header(header: list[str]) -> list[str]:
    keys = [key_for_heading(heading) for heading in header]
    for heading, key in zip(header, keys, strict=True):
        if key is None and not _INDEX_COLUMN.fullmatch(heading.strip()):
            raise unknown_key_error(heading)
        if key and keys.count(key) > 1:
            raise BadCase(f"two columns stand for “{key}”")
    return header


def _row_by_heading(header: list[str], cells: list[str]) -> dict[str, str]:
    row = {}
    for column, (heading, cell) in enumerate(zip_longest(header, cells, fillvalue=""), 1):
        if key_for_heading(heading):
            row[heading] = cell
        elif cell.strip() and column > 1 and not heading.strip():  # The first may number the rows.
            cause = f"column {column} has “{cell[:60]}” and no heading"
            raise BadCase(f"{cause}. Is there a separator in a text without quotes?")
    return row
