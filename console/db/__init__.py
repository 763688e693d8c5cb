"""Cheaper reads and writes for the statements that every task makes. Use the ORM for everything else.

docs/explanation/architecture.md#shared-transactions explains them, and `python -m benchmarks.storage` measures each
against the ORM. The other modules are imported by their own names.
"""

from console.db.batching import (
    Batch,
    batch,
    cached_setting,
    insert,
    insert_many,
    keep_settings,
    once_per_batch,
    saving_changes,
    update,
)
from console.db.cursors import execute, raw_cursor
from console.db.prepared import Param, Prepared, UUIDList

__all__ = [
    "Batch",
    "Param",
    "Prepared",
    "UUIDList",
    "batch",
    "cached_setting",
    "execute",
    "insert",
    "insert_many",
    "keep_settings",
    "once_per_batch",
    "raw_cursor",
    "saving_changes",
    "update",
]
