"""Revoking a grant, and saying what an approval has decided besides its own call."""

from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from console.actions.approvals.grants import revoke_grant
from console.admin.pages import page
from console.admin.views import FormResult, current_user, form_handler
from console.models import Approval, Remember
from console.policy.roles import Verb

_REMEMBERED = {
    Remember.TASK: gettext_lazy("%(tool)s is approved for the rest of this task."),
    Remember.THREAD: gettext_lazy("%(tool)s is approved for the rest of this thread."),
    Remember.READ: gettext_lazy("%(tool)s is now classed as read."),
    Remember.WRITE: gettext_lazy("%(tool)s is now classed as write."),
}


def describe_remembered(approval: Approval, how: Remember) -> str:
    text = _REMEMBERED[how] % {"tool": approval.tool}
    if not (count := approval.task.approvals.filter(decided_with=approval.pk).count()):
        return text
    others = ngettext(
        "That approved %(count)d other waiting call.", "That approved %(count)d other waiting calls.", count
    )
    return f"{text} {others % {'count': count}}"


@page("grants/<int:grant_id>/revoke/", name="revoke_grant", roles=Verb.ENTER)
@form_handler
def revoke(request: HttpRequest, grant_id: int) -> FormResult:
    grant = revoke_grant(grant_id, actor=current_user(request))
    return FormResult(_("The grant for %(tool)s is revoked.") % {"tool": grant.tool.name})
