"""Row lookups for the release routes. Each requires the OBSERVE permission."""

from typing import TypeVar

from django.db.models import Model, QuerySet
from rest_framework.request import Request

from console.api.inputs import FreeText, Input
from console.errors import NotFound
from console.policy.roles import Verb
from console.protocol.values import sanitize_text
from console.queries.access import require
from console.queries.agents import find_agent
from console.queries.names import agent_ids

M = TypeVar("M", bound=Model)


class OfAgent(Input):
    agent = FreeText(required=False, help_text="Only this agent's.")


def find_row(request: Request, rows: QuerySet[M], id: int) -> M:
    require(request.user, Verb.OBSERVE)
    if (row := rows.filter(pk=id).first()) is None:
        raise NotFound(f"There is no such {rows.model._meta.verbose_name}.")
    return row


def filter_by_agent(request: Request, rows: QuerySet[M], path: str = "agent") -> QuerySet[M]:
    require(request.user, Verb.OBSERVE)
    name = OfAgent.read(request.query_params).get("agent")
    if not name:
        return rows
    return rows.filter(**{f"{path}__in": agent_ids(sanitize_text(name)) or [find_agent(name).pk]})
