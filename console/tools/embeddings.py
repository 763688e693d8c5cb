"""Turns text into vectors: at the default provider, or with a local model (AGENTOPS_EMBEDDINGS=local)."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.conf import settings
from langchain_core.tools import ToolException

from console.actions.providers import key_of
from console.models import Provider

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"


def embed(texts: list[str]) -> tuple[str, list[Sequence[float]]]:
    """The model's name, and a vector for each text."""
    if settings.EMBEDDINGS == "local":
        return LOCAL_MODEL, [vector.tolist() for vector in _local_model().embed(texts)]
    import openai

    provider = Provider.objects.filter(name=Provider.DEFAULT).first() or Provider()
    with openai.OpenAI(
        base_url=provider.address, api_key=key_of(provider), timeout=10, max_retries=1
    ) as client:
        reply = client.embeddings.create(model=settings.EMBEDDINGS, input=texts, encoding_format="float")
    return settings.EMBEDDINGS, [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]


@cache
def _local_model() -> Any:
    try:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
    except ImportError as error:
        raise ToolException(
            "Local embeddings need, in the clone: pip install -c requirements.txt -e '.[embeddings]'"
        ) from error
    if LOCAL_MODEL not in [model["model"] for model in TextEmbedding.list_supported_models()]:
        TextEmbedding.add_custom_model(
            LOCAL_MODEL, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=LOCAL_MODEL), dim=384
        )
    return TextEmbedding(LOCAL_MODEL, threads=1)
