"""Fields that several responses share."""

from typing import Any

from rest_framework import serializers

VIA_HELP = (
    "How it is called, if it is no LangChain tool: `http`, `command`, `mail`, `graph`, `provider`, `function`, "
    "`reply` (the check of a model's request for a function) or `write` (a node's SQL writes and file changes)."
)


class TextOrNull(serializers.CharField):
    """The database stores absent text as ""; the API returns null."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, read_only=True, **options)

    def to_representation(self, value: str) -> Any:
        return value or None
