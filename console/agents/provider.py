"""The default provider: the row of that name, with the OPENAI_* variables for what it leaves empty."""

import os
from contextlib import suppress
from functools import lru_cache

from django.db import connection
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.models import Provider
from console.models.provider import OPENAI_URL
from console.protocol.keys import PROVIDER
from console.queries.providers import NOT_CONFIGURED, default_model_of, no_model_advice

_last_default_row = Provider()


class NoProvider(Exception):
    """No usable provider is configured. The message says what to set."""


def default_model() -> ChatOpenAI:
    """Call this inside a node, so that a graph loads before a provider is set, and picks up changes."""
    return _model_for(_default_row())


def small_model() -> ChatOpenAI:
    """Return the model for classifying and parsing: OPENAI_SMALL_MODEL, or else the default model."""
    row, name = _default_row(), os.environ.get("OPENAI_SMALL_MODEL", "").strip()
    not_served = row.address != Provider().address and row.model_names and name not in row.model_names
    return _model_for(row, None if not_served else name)


def provider_model(provider: str | None, name: str | None) -> ChatOpenAI:
    """Return the provider's named model, or else its first."""
    row = Provider.objects.filter(name=provider or Provider.DEFAULT).first()
    if row is None and provider:
        raise NoProvider(f"The provider “{provider}” has been removed.")
    return _model_for(row or Provider(), name, chat_only=True)


def _model_for(row: Provider, requested: str | None = None, *, chat_only: bool = False) -> ChatOpenAI:
    if not row.is_configured:
        raise NoProvider(NOT_CONFIGURED)
    if not (name := requested or default_model_of(row)):
        raise NoProvider(no_model_advice(row))
    # The model gate injects a stored key. Local servers often need none, but the SDK requires one.
    key = row.environment_key or "not-needed"
    return _cached_model(row.name, key, row.address, name, chat_only or row.address != OPENAI_URL)


def _default_row() -> Provider:
    global _last_default_row
    # An outage must not fail the node: the model gate, which comes next, waits for the database.
    with suppress(*DATABASE_CONNECTION_ERRORS):
        _last_default_row = Provider.objects.filter(name=Provider.DEFAULT).first() or Provider()
    if not connection.in_atomic_block:
        connection.close()  # Nodes run in LangGraph's threads, where no request cycle releases it.
    return _last_default_row


@lru_cache(maxsize=64)
def _cached_model(provider: str, key: str, url: str, name: str, chat_only: bool) -> ChatOpenAI:
    return ChatOpenAI(
        api_key=SecretStr(key),
        base_url=url,
        model=name,
        stream_usage=True,
        metadata={PROVIDER: provider},
        # Compatible servers have only chat completions, whatever the model's name suggests.
        use_responses_api=False if chat_only else None,
    )
