"""The context of every page: the level, pending work, and warnings."""

from typing import Any

from django.db.models import OuterRef, Q, Subquery
from django.http import HttpRequest

from console import wording
from console.admin.news import news_for
from console.memory.embeddings import STAND_IN
from console.models import Agent, Approval, Event, LevelChange, Provider
from console.policy.levels import Level
from console.policy.roles import Verb
from console.process_state import this_process
from console.queries.access import SYSTEM, approvals_for, can, roles_of, tasks_for
from console.queries.overview import console_state


def status_context(request: HttpRequest) -> dict[str, Any]:
    user = request.user
    last_change = LevelChange.latest_global()
    state = console_state(user)
    level = state["level"]
    agent_change = LevelChange.objects.filter(agent=OuterRef("pk"))[:1]
    annotated = Agent.objects.annotate(
        by=Subquery(agent_change.values("by")), reason=Subquery(agent_change.values("reason"))
    )
    agents = list(annotated.only("name", "level", "archived"))
    pending = approvals_for(user).filter(status=Approval.Status.PENDING)
    return {
        "may": {verb.name.lower(): can(user, verb) for verb in Verb},
        "status": {
            "roles": sorted(roles_of(user)),
            **state,
            "last_change": last_change,
            "dropped": last_change and last_change.by == SYSTEM.username and level < last_change.previous,
            "levels": wording.LEVEL_EFFECTS,
            "effect": wording.LEVEL_EFFECTS[level],
            "news": news_for(user),
            "agents": agents,
            "agent_levels": {agent.name: agent.level or Level.L3 for agent in agents},
            "stricter": [
                agent for agent in agents if agent.level and agent.level < level and not agent.archived
            ],
            "newest": pending.select_related("task__agent", "call")
            .only("status", "kind", "shape", "tool", "call__via", "task__title", "task__agent__name")
            .order_by("-id")[:3],
            "stand_in": this_process.stand_in_model
            and not Provider.objects.filter(name=Provider.DEFAULT, base_url__gt="").exists()
            and not _shows_real_answers(request),
        },
    }


def _shows_real_answers(request: HttpRequest) -> bool:
    """Whether the page is about a task whose model calls all went to a real provider."""
    named = request.resolver_match.kwargs if request.resolver_match else {}
    if "task_id" in named:
        tasks = tasks_for(request.user).filter(pk=named["task_id"])
    elif "approval_id" in named:
        tasks = tasks_for(request.user).filter(approvals=named["approval_id"])
    else:
        return False
    replies = Event.objects.filter(task__in=tasks, kind="model.finished")
    by_stand_in = Q(data__model=STAND_IN) | Q(data__response_model=STAND_IN)
    return replies.exists() and not replies.filter(by_stand_in).exists()
