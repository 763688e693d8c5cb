"""Copies a graph's model for one attempt, with the endpoint that the worker chose and no retries of its own."""

import re
import sys
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from ...protocol.providers import OPENAI_FORMAT, Api, Endpoint, ModelKind
from ...protocol.secrets import register_secrets
from . import providers, reasoning, translation

_DEPLOYMENT = re.compile(r"/deployments/[^/]+/?$")
_OPENAI_RESOURCES = {ModelKind.COMPLETION: "completions", ModelKind.EMBEDDINGS: "embeddings"}


def configure_chat(
    model: Any, options: dict[str, Any], endpoint: Endpoint, timeout: float
) -> tuple[Any, dict[str, Any]]:
    """Return the model to call, and its options."""
    own = providers.endpoint_of(model, options)
    if not own.address:
        return model, options
    register_secrets(endpoint.api_key)
    if own.api not in OPENAI_FORMAT and endpoint.api in OPENAI_FORMAT:
        model, options = translation.to_openai(model, options, endpoint)
        return _openai_chat(model, providers.endpoint_of(model, options), endpoint, timeout), options
    options = options | ({"model": endpoint.model} if "model" in options else {})
    if own.api in OPENAI_FORMAT:
        return _openai_chat(model, own, endpoint, timeout), options
    copy = _copy(model, model=endpoint.model, **_without_chunk_timeout(model))
    if own.api == Api.ANTHROPIC:
        vars(copy).update(_anthropic_clients(model, endpoint, "_client", "_async_client"))
        vars(copy)["stream_usage"] = True  # Without it, earlier releases also drop the stream's ending.
    if own.api == Api.GEMINI:
        options = options | {"max_retries": 1}  # It counts the first try too.
    return copy, options


def configure(model: Any, endpoint: Endpoint) -> Any:
    """Return the embeddings or completion model to call. Its name and address are always its own."""
    if not endpoint.address:
        return model
    register_secrets(endpoint.api_key)
    copy = _copy(model)
    if endpoint.api in OPENAI_FORMAT:
        for name in ("client", "async_client"):
            if root := getattr(getattr(model, name), "_client", None):
                register_secrets(root.api_key)
                client = _client(root, root.api_key, max_retries=0, api_key=endpoint.api_key or None)
                vars(copy)[name] = getattr(client, _OPENAI_RESOURCES[endpoint.kind])
    elif endpoint.api == Api.ANTHROPIC:
        vars(copy).update(_anthropic_clients(model, endpoint, "client", "async_client"))
        vars(copy)["streaming"] = False  # It would not say whether its stream was whole.
    elif endpoint.api == Api.GEMINI and endpoint.kind == ModelKind.COMPLETION:
        vars(copy)["client"] = _copy(model.client, max_retries=1)
    return copy


def key_headers(endpoint: Endpoint) -> dict[str, str]:
    """Gemini's and Ollama's clients cannot be copied with another key, so their requests are given it."""
    if endpoint.api_key and endpoint.api == Api.GEMINI:
        return {"x-goog-api-key": endpoint.api_key}
    if endpoint.api_key and endpoint.api == Api.OLLAMA:
        return {"authorization": f"Bearer {endpoint.api_key}"}
    return {}


def _copy(original: Any, /, **update: Any) -> Any:
    copy = original.model_copy(update=update)
    if hasattr(original, "__del__"):
        # Some releases of Gemini's model would close the client that both share.
        object.__setattr__(copy, "__class__", _without_finalizer(original.__class__))
    return copy


@cache
def _without_finalizer(cls: Any) -> type:
    return type(cls.__name__, (cls,), {"__del__": lambda self: None, "__module__": cls.__module__})


def _without_chunk_timeout(model: Any) -> dict[str, Any]:
    """Its default would cap the agent's setting."""
    unset = type(model).model_fields.keys() - model.model_fields_set
    return {"stream_chunk_timeout": None} if "stream_chunk_timeout" in unset else {}


def _anthropic_clients(model: Any, endpoint: Endpoint, *names: str) -> Iterator[tuple[str, Any]]:
    for name in names:
        root = getattr(model, name)
        own_key, token = getattr(root, "api_key", None), getattr(root, "auth_token", None)
        register_secrets(own_key or "", token or "")
        keys = {"api_key": endpoint.api_key} if endpoint.api_key else {}
        if own_key and token:  # A copy would keep only the key.
            keys = {"api_key": own_key, "auth_token": token} | keys
        yield name, _client(root, own_key, max_retries=0, **keys)


def _openai_chat(model: Any, own: Endpoint, endpoint: Endpoint, timeout: float) -> Any:
    options: dict[str, Any] = {"max_retries": 0}
    if model.request_timeout is None:  # Or else a thread would wait for ever on a call that the gate gave up.
        options["timeout"] = timeout + 1
    if endpoint.api_key:
        options["api_key"] = endpoint.api_key
    update, elsewhere = _without_chunk_timeout(model), endpoint.address != own.address
    if elsewhere or endpoint.model != own.model:
        update["model_name"] = endpoint.model
    if elsewhere:
        options["base_url"] = endpoint.address
    elif own.api == Api.AZURE and endpoint.model != own.model:
        # Without a deployment in the address, the SDK takes the model's name for it.
        options["base_url"] = _DEPLOYMENT.sub("", own.address)
    derive = _client
    if elsewhere:
        derive = _client_for_azure_fallback if own.api == Api.AZURE else _client_for_fallback
    if elsewhere and endpoint.api == Api.AZURE:
        options["api_version"] = model.openai_api_version
    for root_name, name in (("root_client", "client"), ("root_async_client", "async_client")):
        if (root := getattr(model, root_name)) is not None:
            register_secrets(root.api_key)
            update[root_name] = derive(root, root.api_key, **options)
            update[name] = update[root_name].chat.completions
    if model.stream_usage is None:  # LangChain asks for usage only from OpenAI's own address.
        update["stream_usage"] = True
    copy = model.model_copy(update=update)
    reasoning.patch_model(copy, send_back=not elsewhere)
    return copy


# A new client's first request costs a millisecond more. `own_key` tells the caches when the graph changes its key.


@lru_cache(maxsize=64)
def _client(root: Any, own_key: str | None, **options: Any) -> Any:
    return root.with_options(**options)


@lru_cache(maxsize=16)
def _client_for_fallback(root: Any, own_key: str | None, **options: Any) -> Any:
    """Nothing that was meant for the first provider goes to the second."""
    client = root.with_options(**options, set_default_headers={}, set_default_query={})
    client.organization = client.project = None  # `with_options` takes None for "as before".
    return client


@lru_cache(maxsize=16)
def _client_for_azure_fallback(root: Any, own_key: str | None, **options: Any) -> Any:
    """A copy would keep Azure's paths, its way to send a key, and the first provider's token."""
    openai = sys.modules["openai"]
    name = "AzureOpenAI" if "api_version" in options else "OpenAI"
    cls = getattr(openai, f"Async{name}" if isinstance(root, openai.AsyncOpenAI) else name)
    client = cls(**{"timeout": root.timeout, "http_client": root._client} | options)
    client.organization = client.project = None  # From the environment.
    return client
