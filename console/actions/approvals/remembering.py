"""Deciding for more than one call: with a grant, or by classing the tool from its approval."""

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from console.actions.approvals.grants import give_grant
from console.actions.configuration import configure
from console.errors import Conflict, Invalid
from console.models import Approval, Remember, Task, ToolRule
from console.models.level import level_in_force
from console.policy.levels import Risk, Verdict, verdict
from console.policy.roles import Verb
from console.protocol.keys import MCP_SOURCE_KEY
from console.queries import rule_evaluation
from console.queries.access import Actor, require
from console.queries.grants import (
    asks_routinely,
    can_be_remembered,
    grant_may_cover,
    grants_for,
    was_rejected_in_thread,
)


def remember_decision(task: Task, approval: Approval, how: str, actor: Actor) -> list[Approval]:
    """Takes a locked task. Return its other pending approvals that need no person any longer."""
    tool = rule_evaluation.governing_tool(task, approval) if can_be_remembered(approval) else None
    if tool is None or not isinstance(actor, User):
        raise Invalid(
            _("Only the approval of an action that the console itself asks about can be remembered."),
            field="remember",
        )
    tool = ToolRule.objects.select_for_update(no_key=True).get(pk=tool.pk)
    seen = (approval.description, approval.schema)
    if MCP_SOURCE_KEY in tool.schema | approval.schema and seen != (tool.description, tool.schema):
        raise Conflict(
            _("The server has changed %(tool)s since it asked, so this can only be decided by itself.")
            % {"tool": tool.name}
        )
    if how in (Remember.READ, Remember.WRITE):
        require(actor, Verb.CONFIGURE)
        if tool.risk == Risk.FORBIDDEN:
            raise Conflict(_("%(tool)s has been forbidden since it asked.") % {"tool": tool.name})
        configure(tool, {"risk": how}, actor=actor)
    else:
        give_grant(task, tool, actor, whole_thread=how == Remember.THREAD, approval=approval)
    others = task.approvals.pending().filter(tool=tool.name, call__member=approval.call.member)
    others = others.filter(call__kind=tool.kind).exclude(pk=approval.pk).select_related("call")
    level, granted = level_in_force(task.agent), grants_for(task, tool).exists()

    def would_run(other: Approval) -> bool:
        judgement = rule_evaluation.evaluate_approval(task, other)
        if judgement is None or was_rejected_in_thread(task, other.call):
            return False
        if verdict(level, judgement.risk) == Verdict.RUN:
            return not rule_evaluation.spot_check(judgement.rule, task, other.call)
        return granted and grant_may_cover(level, judgement)

    alike = (one for one in others if (one.description, one.schema) == seen and asks_routinely(one))
    return list(filter(would_run, alike))
