"""Turns text into vectors: at the agent's provider, or with a local model."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.conf import settings
from langchain_core.tools import ToolException

from console.config.schema.definition import Memory
from console.models import Version
from console.protocol.task_context import TaskContext
from console.queries.providers import NOT_CONFIGURED, provider_for

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
STAND_IN = "stand-in"


def embed(texts: list[str], context: TaskContext) -> tuple[str, list[Sequence[float]]]:
    """Return the model's name, and a vector for each text."""
    version = Version.objects.filter(tasks=context.task_id, graph="").first()
    definition = version.definition if version else {}
    memory = Memory.model_validate(definition.get("memory", {}))
    if (model := memory.model or settings.EMBEDDINGS) == "local":
        return LOCAL_MODEL, [vector.tolist() for vector in _local_model().embed(texts)]
    import openai

    provider, key = provider_for(context.agent_id, memory.provider or definition.get("provider"))
    if not provider.is_configured:
        raise ToolException(NOT_CONFIGURED)
    with openai.OpenAI(base_url=provider.address, api_key=key, timeout=10, max_retries=1) as client:
        try:
            reply = client.embeddings.create(model=model, input=texts, encoding_format="float")
        except (openai.NotFoundError, openai.BadRequestError) as error:
            advice = "Set the agent's memory.model, or its memory.provider."
            raise ToolException(f"“{provider}” gave no embeddings of {model}. {advice} {error}") from error
    vectors: list[Sequence[float]] = [
        item.embedding for item in sorted(reply.data, key=lambda item: item.index)
    ]
    # The demo's vectors must never be compared with those of the real model that it stands in for.
    return STAND_IN if reply.model == STAND_IN else model, vectors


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
