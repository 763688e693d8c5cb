"""Deciding for more than one call: with a grant, or by classing the tool from its approval."""

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from console.actions.approvals.grants import give_grant
from console.actions.configuration import configure
from console.errors import Conflict, Invalid
from console.models import Approval, Call, Remember, Task, ToolRule
from console.models.level import level_in_force
from console.policy.levels import Risk, Verdict, verdict
from console.policy.roles import Verb
from console.queries import rule_evaluation
from console.queries.access import Actor, require
from console.queries.grants import (
    asks_routinely,
    can_be_remembered,
    grant_may_cover,
    grants_for,
)


def remember_decision(task: Task, approval: Approval, how: str, actor: Actor) -> list[Approval]:
    """Takes a locked task. Return its other pending approvals that need no person any longer."""
    tool = rule_evaluation.governing_tool(task, approval) if can_be_remembered(approval) else None
    if tool is None or not isinstance(actor, User):
        raise Invalid(
            _("Only the approval of an action that the console itself asks about can be remembered."),
            field="remember",
        )
    if how in (Remember.READ, Remember.WRITE):
        require(actor, Verb.CONFIGURE)
        if ToolRule.objects.select_for_update().get(pk=tool.pk).risk == Risk.FORBIDDEN:
            raise Conflict(_("%(tool)s has been forbidden since it asked.") % {"tool": tool.name})
        configure(tool, {"risk": how}, actor=actor)
    else:
        give_grant(task, tool, actor, whole_thread=how == Remember.THREAD, approval=approval)
    others = task.approvals.pending().filter(tool=tool.name, call__member=approval.call.member)
    others = others.filter(call__kind=tool.kind).exclude(pk=approval.pk).select_related("call")
    refused = set(task.calls.filter(status=Call.Status.REFUSED).values_list("digest", flat=True))
    level, granted = level_in_force(task.agent), grants_for(task, tool).exists()

    def would_run(other: Approval) -> bool:
        if judgement := rule_evaluation.evaluate_approval(task, other):
            runs = verdict(level, judgement.risk) == Verdict.RUN
            if runs and rule_evaluation.spot_check(judgement.rule, task, other.call):
                runs = False
            return runs or (granted and grant_may_cover(level, judgement))
        return False

    return [
        one for one in others if asks_routinely(one) and one.call.digest not in refused and would_run(one)
    ]
