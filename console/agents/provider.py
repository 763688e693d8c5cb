"""The default provider: whatever OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL name."""

import os
from functools import lru_cache

from langchain_openai import ChatOpenAI
from pydantic import SecretStr

DEFAULT_BASE_URL = "https://api.openai.com/v1"
DEFAULT_MODEL = "gpt-4.1-mini"


class NoProvider(Exception):
    """The message says what to set."""


def default_model() -> ChatOpenAI:
    """Call this inside a node, so that a graph loads, and shows its tools, before a provider is set."""
    key, url, name = (
        os.environ.get(f"OPENAI_{part}", "").strip() for part in ("API_KEY", "BASE_URL", "MODEL")
    )
    # LangChain's older name. Ignoring it would send a private server's key to OpenAI.
    url = url or os.environ.get("OPENAI_API_BASE", "").strip()
    if not (key or url):
        raise NoProvider(
            "No model provider is configured. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your "
            "own, and OPENAI_MODEL, then restart. To try the console without one, run `up --demo`."
        )
    # Local servers often take no key, but the SDK insists on one.
    return _model(key or "not-needed", url or DEFAULT_BASE_URL, name or DEFAULT_MODEL)


@lru_cache(maxsize=8)
def _model(key: str, url: str, name: str) -> ChatOpenAI:
    return ChatOpenAI(
        api_key=SecretStr(key),
        base_url=url,
        model=name,
        stream_usage=True,
        # Compatible servers have only chat completions, whatever the model's name suggests.
        use_responses_api=None if url == DEFAULT_BASE_URL else False,
    )
