"""Memory embeds where the agent's own words go, and says so when it cannot."""

import json

import pytest
from langchain_core.tools import ToolException

from console.actions.agents.definitions import define_agent
from console.actions.tasks.submissions import submit_task
from console.memory.embeddings import embed
from console.models import Provider
from console.protocol.task_context import TaskContext
from console.queries.access import SYSTEM
from tests.harness.receiver import Reply

VECTOR = json.dumps({"data": [{"index": 0, "embedding": [1.0, 0.0]}], "model": "theirs"})


@pytest.fixture
def embed_as(operator, receiver, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("private", "vectors"):
        receiver.answer(
            f"/{name}/embeddings", Reply(body=VECTOR, headers={"Content-Type": "application/json"})
        )
        Provider.objects.create(name=name, base_url=f"{receiver.url}/{name}")

    def run(**definition):
        define_agent("butler", {"prompt": {"role": "Butler."}, **definition}, actor=SYSTEM)
        task = submit_task("butler", "Hello", actor=operator)
        return embed(["Hello"], TaskContext(task.pk, (), task.agent_id, operator.pk, True, task.created_at))

    return run


@pytest.mark.parametrize(
    ("memory", "path", "model"),
    [
        ({}, "/private", "text-embedding-3-small"),
        ({"provider": "vectors", "model": "bge"}, "/vectors", "bge"),
    ],
)
def test_text_goes_to_the_agents_provider_or_to_the_one_named_for_memory(
    embed_as, receiver, memory, path, model
):
    assert embed_as(provider="private", memory={"enabled": True, **memory}) == (model, [[1.0, 0.0]])
    assert [(one.path, one.json["model"]) for one in receiver.received] == [(f"{path}/embeddings", model)]


def test_nothing_is_sent_to_a_provider_that_nobody_configured(embed_as, monkeypatch):
    monkeypatch.setattr("openai.OpenAI", lambda **options: pytest.fail(f"A client for {options['base_url']}"))
    with pytest.raises(ToolException, match="No model provider is configured"):
        embed_as(memory=True)
