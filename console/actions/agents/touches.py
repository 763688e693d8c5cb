"""Recording what an agent's code has been seen to reach."""

from console.actions.wakeups import console_changed
from console.models import Touch
from console.protocol.records import MAX_TOUCHES, TouchRecord
from console.protocol.values import mask_secrets


def record_touch(agent_id: int, seen: TouchRecord) -> None:
    """Reads and writes have a limit each, so that a tool which fetches many hosts cannot hide a write."""
    source = {"agent_id": agent_id, "source": seen.source.value, "name": mask_secrets(seen.name)[:200]}
    target = mask_secrets(seen.target)[:200]
    known = Touch.objects.filter(**source, writes=seen.writes).values_list("target", flat=True)
    if len(known) < MAX_TOUCHES and target not in known:
        Touch.objects.bulk_create([Touch(**source, target=target, writes=seen.writes)], ignore_conflicts=True)
        console_changed()
