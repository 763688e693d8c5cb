"""Who is calling the server API, and what they may reach."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import BooleanField, Case, Exists, F, Func, OuterRef, Q, QuerySet, Value, When

from console import db
from console.errors import Forbidden
from console.models import Agent, AssistantVersion, Schedule, ServerRun, ServerThread, Thread
from console.models.agent import UNLISTED
from console.policy.roles import Verb
from console.protocol.task_context import owner_of
from console.queries.access import can, require
from console.server import rules


@dataclass(frozen=True)
class Caller:
    account: User
    end_user: str = ""
    project: str = ""  # The path of the langgraph.json whose auth has admitted the end user.
    user: dict[str, Any] = field(default_factory=dict, repr=False)  # As that auth has described them.

    @property
    def owner(self) -> str:
        return owner_of(self.account.pk, self.end_user)

    def can(self, verb: Verb) -> bool:
        """An end user has none of the rights of the account that speaks for them, but to start tasks."""
        return can(self.account, verb) and (not self.end_user or verb == Verb.SUBMIT)

    def owns(self, thread: Thread) -> bool:
        return thread.requester_id == self.account.pk and self.end_user in ("", thread.user)

    def may_answer(self, agent: Agent) -> bool:
        """Whether they may answer the graph's questions, or get past them by changing its state or its course."""
        account = self.account
        return can(account, Verb.DECIDE) or can(account, Verb.ACT_FOR_OTHERS) or agent.requesters_answer

    def require_may_answer(self, agent: Agent) -> None:
        if not self.may_answer(agent):
            raise Forbidden(
                f"You may not answer or steer the graph of “{agent}”: that needs the role service, operator or "
                "admin. An admin can allow it with the agent's setting “requesters answer its questions”."
            )

    def require_steering(self, thread: Thread, agent: Agent) -> None:
        """An operator may change the state of anyone's thread, as in a fork or at a breakpoint."""
        if not self.can(Verb.STEER):
            self.require_owner(thread)
        self.require_may_answer(agent)

    def require_owner(self, thread: Thread) -> None:
        require(self.account, Verb.SUBMIT)
        if not self.owns(thread):
            raise Forbidden("This thread is someone else's. You may read, answer and steer it, and no more.")


class Contains(Func):
    """Whether a JSON column contains a value. Django's own lookup does not work on SQLite."""

    output_field, conditional = BooleanField(), True

    def __init__(self, column: str, part: Any) -> None:
        super().__init__(F(column), Value(json.dumps(part)))

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="(%(expressions)s::jsonb)", arg_joiner=" @> ")

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        connection.ensure_connection()
        if getattr(connection, "knows_contains", None) is not connection.connection:
            connection.connection.create_function("json_holds", 2, _json_holds, deterministic=True)
            connection.knows_contains = connection.connection
        return self.as_sql(compiler, connection, function="json_holds")


def _json_holds(whole: str | None, part: str) -> bool:
    return whole is not None and rules.contains(json.loads(whole), json.loads(part))


def passing(conditions: Mapping[str, Any]) -> Q:
    """Return the condition on `metadata` for an auth handler's filter."""
    if not conditions:
        return Q()
    found = Q(pk__in=[])
    for parts in rules.alternatives(conditions):
        found |= Q(*(Contains("metadata", part) for part in parts or [{}]))
    return found


def agents_with(key: str) -> QuerySet[Agent]:
    """Return those whose project is still served, and has this among its `server_keys`."""
    return (
        Agent.objects.filter(server_keys__has_key=key).exclude(load_error=UNLISTED).select_related("version")
    )


def agents_for(caller: Caller) -> QuerySet[Agent]:
    agents = Agent.objects.select_related("version")
    return agents.filter(project=caller.project) if caller.project else agents


def threads_for(caller: Caller, *, stateless: bool = False) -> QuerySet[ServerThread]:
    """An operator reaches everyone's. A viewer does not, since nothing here is redacted."""
    return _threads(stateless, **_limits_of(caller))


def thread_for(
    caller: Caller, thread_id: UUID, conditions: Mapping[str, Any], *, stateless: bool = False
) -> ServerThread | None:
    """Return it without its values, if it passes an auth handler's `conditions`."""
    if conditions:
        threads = threads_for(caller, stateless=stateless).filter(passing(conditions), pk=thread_id)
        return threads.defer("values").first()
    limits = _limits_of(caller)
    return _thread.first(stateless, tuple(limits), thread=thread_id, **limits)


def _limits_of(caller: Caller) -> dict[str, Any]:
    account = None if caller.can(Verb.DECIDE) else caller.account.pk
    limits = {"account": account, "end_user": caller.end_user, "project": caller.project}
    return {name: value for name, value in limits.items() if value}


def _threads(
    stateless: bool, account: Any = None, end_user: Any = None, project: Any = None
) -> QuerySet[ServerThread]:
    threads = ServerThread.objects.filter(deleted=False).select_related("thread")
    if account is not None:
        threads = threads.filter(thread__requester=account)
    if end_user is not None:
        threads = threads.filter(thread__user=end_user)
    if project is not None:
        threads = threads.filter(Q(thread__agent=None) | Q(thread__agent__project=project))
    is_busy = Exists(ServerRun.objects.filter(thread=OuterRef("pk"), status__in=ServerRun.OPEN))
    threads = threads.annotate(status=Case(When(is_busy, then=Value("busy")), default="last_status"))
    return threads if stateless else threads.filter(stateless=False)


@db.Prepared
def _thread(
    stateless: bool, limit_names: tuple[str, ...], *, thread: db.Param, **limits: db.Param
) -> QuerySet[ServerThread]:
    return _threads(stateless, **limits).filter(pk=thread).defer("values")


def assistants_for(caller: Caller) -> QuerySet[AssistantVersion]:
    """Return the stored ones' versions: the caller's own, their account's, and those that an admin has made."""
    own = Q(requester=caller.account, user__in={"", caller.end_user})
    return AssistantVersion.objects.filter(own | Q(shared=True), agent__in=agents_for(caller)).select_related(
        "agent__version"
    )


def crons_for(caller: Caller) -> QuerySet[Schedule]:
    crons = Schedule.objects.filter(cron_id__isnull=False, agent__in=agents_for(caller)).select_related(
        "agent"
    )
    if caller.can(Verb.CONFIGURE):
        return crons
    return crons.filter(user=caller.account, **({"end_user": caller.end_user} if caller.end_user else {}))
