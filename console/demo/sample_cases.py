"""The evaluation set that comes with the support agent. Its cases are model-labelled."""

from pathlib import Path

from django.db import transaction

from console.models import Agent
from console.queries.access import SYSTEM
from console.releases.actions.cases import ensure_set, import_cases

SUPPORT_CASES = Path(__file__).with_name("support_cases.jsonl")
SET_NAME = "Samples in English and Chinese"


@transaction.atomic
def add_sample_cases() -> None:
    """Add the set unless it exists, so that later edits to it are kept."""
    agent = Agent.objects.filter(name="support", source=Agent.Source.REFERENCE).first()
    if agent and not agent.sets.filter(name=SET_NAME).exists():
        import_cases(ensure_set(agent, SET_NAME, actor=SYSTEM), SUPPORT_CASES.read_bytes(), actor=SYSTEM)
