"""The stated limits on input (docs/reference/api.md and docs/reference/apply.md). Each is far above ordinary use."""

from typing import Any

BODY_BYTES = 2 * 1024 * 1024
ATTACHMENT_BYTES = 50 * 1024 * 1024  # Of one task's files together, before base64.
ATTACHMENTS = 100
SUBMISSION_BYTES = 72 * 1024 * 1024  # Room for those in base64, and for BODY_BYTES besides.
JSON_DEPTH = 64
JSON_INTEGERS = range(-(2**63), 2**63)  # What a checkpoint can hold.

MAX_COUNT = 2**31 - 1  # Of a setting. It is what an integer column of PostgreSQL holds.
MAX_SECONDS = 366 * 86_400  # Of a setting that is added to a date.

QUERY_CHARACTERS = 1000  # Of one search or filter on a page.

SOCKET_FRAME_BYTES = 64 * 1024
SOCKET_FRAMES_PER_SECOND = 50

YAML_BYTES = 1024 * 1024
YAML_DEPTH = 32
# These two are counted with aliases expanded.
YAML_VALUES = 50_000
YAML_CHARACTERS = 4 * YAML_BYTES


def is_too_deep(value: Any) -> bool:
    """Whether parsed JSON has more levels of lists and objects than the limit."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(JSON_DEPTH):
        inside = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        level = [item for item in inside if isinstance(item, dict | list)]
    return bool(level)
