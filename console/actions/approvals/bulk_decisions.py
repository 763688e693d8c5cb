"""Deciding many approvals at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _

from console.actions.approvals.decisions import decide
from console.errors import Invalid, Refused
from console.models import Approval
from console.policy.questions import YES_OR_NO
from console.policy.roles import Verb
from console.queries.access import Actor, approvals_for, require

MAX_BULK_DECISIONS = 200


# A question needs its own answer, and an action in doubt its own investigation.
BULK_KINDS = (Approval.Kind.ACTION, Approval.Kind.BUDGET)


@dataclass(frozen=True)
class DecisionResult:
    id: int
    status: str | None = None  # `pending` if it needs more votes.
    refusal: Refused | None = None


def decide_many(
    seen: Sequence[tuple[int, int]], decision: str, *, message: str = "", actor: Actor
) -> list[DecisionResult]:
    """Decide exactly these approvals, each separately and at the revision that the person saw.

    There is no deciding by filter: that would cover approvals that arrived after the person looked.
    """
    require(actor, Verb.DECIDE)
    if decision not in YES_OR_NO:
        raise Invalid(_("Several approvals can only be approved or rejected."), field="decision")
    if not 0 < len(seen) <= MAX_BULK_DECISIONS:
        raise Invalid(
            _("Name from 1 to %(most)s approvals.") % {"most": MAX_BULK_DECISIONS}, field="approvals"
        )
    if len(revisions := dict(seen)) < len(seen):
        raise Invalid(_("An approval is named twice."), field="approvals")
    not_bulk = set(
        approvals_for(actor).filter(pk__in=revisions).exclude(kind__in=BULK_KINDS).values_list("pk")
    )
    results = []
    for approval_id, revision in seen:
        try:
            if (approval_id,) in not_bulk:
                raise Invalid(_("A question, or an action in doubt, is decided by itself."))
            approval = decide(approval_id, decision, actor=actor, message=message, revision=revision)
            results.append(DecisionResult(approval_id, approval.status))
        except Refused as refusal:
            results.append(DecisionResult(approval_id, refusal=refusal))
    return results
