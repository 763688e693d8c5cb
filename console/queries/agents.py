from console import db
from console.models import Agent

_agent = db.Prepared(lambda *, name: Agent.objects.filter(name=name).select_related("version").order_by())


def agent_named(name: str) -> Agent | None:
    return _agent.first(name=name)
