"""What refers to a provider, an MCP server, a prompt, a channel, a database or an agent.

No foreign key protects these, so a rename, a removal or archiving is checked here.
"""

from collections.abc import Iterator
from typing import Any

from django.db.models import Model, Q
from django.utils.translation import gettext as _

from console.errors import Conflict, Invalid
from console.models import (
    Agent,
    ArgumentRule,
    Channel,
    Database,
    Evaluation,
    McpServer,
    Prompt,
    Provider,
    Rollout,
    Schedule,
    Task,
    Version,
)
from console.policy.lifecycle import UNFINISHED


def require_unused(row: Model, *, renaming: bool = False) -> None:
    if users := describe_usages(row, renaming=renaming):
        raise Conflict(
            _("“%(row)s” is still used by %(users)s. Change that first.")
            % {"row": row, "users": ", ".join(users[:10])}
        )


def describe_usages(row: Model, *, renaming: bool = False) -> list[str]:
    """Describe what uses the row, for an error message."""
    if isinstance(row, Provider | McpServer | Prompt):
        return list(_versions_using(row))
    if isinstance(row, Agent):
        return [*_versions_using(row), *_sources_of_tasks(row)]
    if isinstance(row, Channel | Database):
        return [*_schedules_using(row), *(_rules_using(row) if renaming else ())]
    return []


def require_not_archived(agent: Agent, *, field: str = "agent") -> None:
    if agent.archived:
        message = _(
            "The agent “%(agent)s” is archived, so it takes no new tasks. An admin can bring it back."
        )
        raise Invalid(message % {"agent": agent}, field=field)


def require_references(version: Version) -> None:
    """Check before a version takes traffic: what it refers to may have been removed while it had none."""
    for model in () if version.graph else (Provider, McpServer):
        names = referenced_names(version.definition, model)
        if missing := names - set(model._default_manager.values_list("name", flat=True)):
            raise Conflict(
                _("%(version)s needs the %(kind)s “%(name)s”, which no longer exists. Add it again first.")
                % {"version": version, "kind": model._meta.verbose_name, "name": min(missing)}
            )
    members = () if version.graph else referenced_names(version.definition, Agent)
    if archived := Agent.objects.filter(name__in=members, archived=True).first():
        raise Conflict(
            _("%(version)s needs its member “%(member)s”, which is archived. Bring that back first.")
            % {"version": version, "member": archived}
        )


def referenced_names(definition: dict[str, Any], model: type[Model]) -> set[str]:
    """Return the names of this model's rows that the definition refers to, including its team members."""
    if model is Prompt:
        return {definition["prompt"]["use"]} - {None}
    if model is Agent:
        return set(definition["members"])
    own = definition["mcp_servers"]
    if model is Provider:
        own = [definition["provider"], definition["memory"].get("provider")]
    return set(own).union(*(referenced_names(member, model) for member in definition["team"].values())) - {
        None
    }


def _versions_using(row: Provider | McpServer | Prompt | Agent) -> Iterator[str]:
    defined = Version.objects.defined().order_by("agent__name")
    active = defined.filter(agent__archived=False)
    uses = [
        (active.in_service(), _("the team “%(agent)s”") if isinstance(row, Agent) else "“%(agent)s”"),
        (active.pending_drafts(), _("“%(version)s” (a draft)")),
    ]
    if not isinstance(row, Prompt):  # A version runs on its own copy of a prompt.
        in_rollout = Q(pk__in=Rollout.objects.running().values("candidate"))
        uses.append((defined.filter(in_rollout), _("“%(version)s” (a canary or shadow traffic)")))
    if isinstance(row, Provider | McpServer):  # A team's tasks, like a member's own, go on to their end.
        has_unfinished_tasks = Q(pk__in=Task.objects.filter(status__in=UNFINISHED).values("version"))
        uses.append((defined.filter(has_unfinished_tasks), _("“%(version)s” (unfinished tasks)")))
    seen = set()
    for versions, label in uses:
        for version in versions:
            if version not in seen and row.name in referenced_names(version.definition, type(row)):
                seen.add(version)
                yield label % {"agent": version.agent, "version": version}


def _sources_of_tasks(agent: Agent) -> Iterator[str]:
    for schedule in agent.schedules.filter(next_at__isnull=False):
        yield _("the schedule “%(schedule)s”") % {"schedule": schedule.title}
    for rollout in agent.rollouts.running().select_related("candidate__agent"):
        yield _("“%(version)s” (a canary or shadow traffic)") % {"version": rollout.candidate}
    running = Evaluation.objects.filter(set__agent=agent, status=Evaluation.Status.RUNNING)
    for name in running.values_list("set__name", flat=True).order_by().distinct():
        yield _("a running evaluation of “%(set)s”") % {"set": name}


def _schedules_using(row: Channel | Database) -> Iterator[str]:
    for schedule in Schedule.objects.filter(enabled=True):
        if isinstance(request := schedule.request, dict) and request.get(row._meta.model_name) == row.name:
            yield _("the schedule “%(schedule)s”") % {"schedule": schedule}


def _rules_using(row: Channel | Database) -> Iterator[str]:
    """Under a new name, calls would slip past a condition such as `database == "payroll"`."""
    quoted = Q(when__icontains=f'"{row.name}"') | Q(when__icontains=f"'{row.name}'")
    rules = ArgumentRule.objects.filter(quoted, when__contains=str(row._meta.model_name))
    for agent, tool in rules.values_list("tool__agent__name", "tool__name").order_by().distinct():
        yield _("a rule of “%(agent)s” for %(tool)s") % {"agent": agent, "tool": tool}
