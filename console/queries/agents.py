from django.utils.translation import gettext as _

from console import db
from console.errors import Invalid
from console.models import Agent
from console.protocol.values import sanitize_text

_agent = db.Prepared(lambda *, name: Agent.objects.filter(name=name).select_related("version").order_by())


def agent_named(name: str) -> Agent | None:
    return _agent.first(name=name)


def find_agent(name: str) -> Agent:
    if agent := agent_named(sanitize_text(name)):
        return agent
    known = ", ".join(Agent.objects.active().values_list("name", flat=True)[:20]) or "none yet"
    raise Invalid(
        _("There is no agent “%(name)s”. The agents are: %(known)s.")
        % {"name": sanitize_text(name)[:200], "known": known},
        field="agent",
    )
