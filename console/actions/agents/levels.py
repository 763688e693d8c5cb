from contextlib import suppress

from django.utils.translation import gettext as _

from console.actions import wakeups
from console.actions.agents.locks import lock_agent
from console.actions.audit import audit
from console.actions.tasks.transactions import lock_task, set_status
from console.db import clock
from console.db.locks import lock_policy
from console.db.short_transactions import short_transaction
from console.errors import Invalid, NotFound
from console.models import Agent, LevelChange, Task
from console.models.level import global_level
from console.notifications.actions.triggers import notify_level_change
from console.policy.levels import Level
from console.policy.lifecycle import Reason, Status, Stop
from console.policy.roles import Verb
from console.protocol.values import mask_secrets
from console.queries.access import SYSTEM, Actor, require
from console.queries.agents import find_agent


def set_level(level: str, reason: str, *, actor: Actor, agent_name: str | None = None) -> LevelChange:
    """Set the global level, or one agent's. An agent at L3 follows the global level."""
    require(actor, Verb.SET_LEVEL)
    if level not in Level.values:
        raise Invalid(_("The level must be L1, L2 or L3."), field="level")
    if not reason.strip():
        raise Invalid(_("Give a reason: whoever comes after you will need it."), field="reason")
    with short_transaction():
        agent = lock_level(find_agent(agent_name).pk if agent_name else None)
        previous = (agent.level or Level.L3) if agent else global_level()
        if agent:
            agent.level = level
            agent.save(update_fields=["level"])
        change = LevelChange.objects.create(
            agent=agent,
            level=level,
            previous=previous,
            at=clock.now(),
            reason=mask_secrets(reason.strip()),
            by=actor.username,
        )
        audit("level.changed", change, actor=actor, level=level, agent=agent_name, reason=change.reason)
        notify_level_change(change)
        wakeups.console_changed()
    # Outside the lock, which blocks every worker. After a crash, the sweep finishes this.
    resume_held_tasks()
    return change


def lock_level(agent_id: int | None) -> Agent | None:
    """The agent's row comes first: all workers would stand still while this waited for it with the policy lock."""
    agent = lock_agent(agent_id) if agent_id else None
    lock_policy()
    return agent


def resume_held_tasks() -> None:
    """Queue the tasks that L1 held, where L1 no longer applies."""
    if global_level() == Level.L1:
        return
    held = Task.objects.filter(status=Status.HELD, stop_reason=Reason.LEVEL_OFF).exclude(
        agent__level=Level.L1
    )
    for task_id in held.order_by("created_at").values_list("pk", flat=True):
        with suppress(NotFound), lock_task(held.filter(pk=task_id)) as task:
            set_status(task, Stop(Status.QUEUED), by=SYSTEM.username)
