"""Where too few people can approve: in a group, for a rule, or for a pending approval."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from django.contrib.auth.models import User
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from console.models import Approval, ArgumentRule
from console.queries.people import approver_groups, possible_approvers

_MAX_NAMED = 10


@dataclass(frozen=True)
class Approvers:
    """Everyone who may decide, read once so that many approvals can be checked."""

    groups_by_id: dict[int, set[str]] = field(default_factory=dict)

    @classmethod
    def current(cls) -> Self:
        found = defaultdict(set)
        everyone = User.objects.filter(pk__in=possible_approvers([]).values("pk"))
        for user_id, group in everyone.values_list("pk", "groups__name"):
            found[user_id].add(group)
        return cls(dict(found))

    def without(self, user: User) -> "Approvers":
        return Approvers({pk: groups for pk, groups in self.groups_by_id.items() if pk != user.pk})

    def among(self, groups: Collection[str]) -> set[int]:
        return {pk for pk, own in self.groups_by_id.items() if not groups or not own.isdisjoint(groups)}


@dataclass(frozen=True)
class Shortfall:
    missing: int  # The approvals that it still needs.
    able: int  # The people who could still give one.
    until_escalation: bool


def may_fall_short(approval: Approval) -> bool:
    """Without terms, any operator will do, and there is always an admin."""
    has_terms = approval.needed > 1 or approval.groups or approval.barred_ids
    return approval.status == Approval.Status.PENDING and bool(has_terms)


def shortfall_of(approval: Approval, approvers: Approvers) -> Shortfall | None:
    if not may_fall_short(approval):
        return None
    missing, excluded = approval.needed - len(approval.voter_ids), {*approval.barred_ids, *approval.voter_ids}
    if (able := len(approvers.among(approval.groups) - excluded)) >= missing:
        return None
    later = [*approval.groups, approval.escalate_to] if approval.groups and approval.escalates_at else None
    return Shortfall(missing, able, later is not None and len(approvers.among(later) - excluded) >= missing)


def rules_short_of_people(approvers: Approvers) -> list[tuple[ArgumentRule, int]]:
    """Return each rule that asks for more people than there are, with how many there are.

    A rule that lets calls run asks too: at L2, and for its spot checks. An escalation's group is not counted,
    since calls would wait for it.
    """
    asking = ArgumentRule.objects.exclude(effect=ArgumentRule.Effect.REFUSE).exclude(group=None, approvals=1)
    rules = asking.select_related("group", "tool__agent").only(
        "approvals", "group__name", "tool__name", "tool__agent__name"
    )
    counted = ((rule, len(approvers.among([rule.group.name] if rule.group else []))) for rule in rules)
    return [(rule, able) for rule, able in counted if able < rule.approvals]


def new_shortfalls(before: Approvers, after: Approvers) -> list[str]:
    """Return a sentence for everything that lacks people after a change, and has fewer than before it."""
    if before == after:
        return []

    def has_shrunk(groups: Collection[str]) -> bool:
        return bool(before.among(groups) - after.among(groups))

    found = [
        _("Nobody in the group “%(group)s” can approve.") % {"group": name}
        for name in approver_groups().values_list("name", flat=True)
        if has_shrunk([name]) and not after.among([name])
    ]
    found += dict.fromkeys(
        describe_short_rule(rule, able)
        for rule, able in rules_short_of_people(after)
        if has_shrunk([rule.group.name] if rule.group else [])
    )
    terms = ("status", "needed", "groups", "barred_ids", "voter_ids", "escalate_to", "escalates_at")
    with_terms = Approval.objects.pending().exclude(needed=1, groups=[], barred=[]).only(*terms)
    stuck = [
        f"#{approval.pk}"
        for approval in with_terms
        if shortfall_of(approval, after) not in (None, shortfall_of(approval, before))
    ]
    if stuck:
        text = ngettext(
            "%(count)d pending approval cannot be approved: %(ids)s.",
            "%(count)d pending approvals cannot be approved: %(ids)s.",
            len(stuck),
        )
        ids = ", ".join(stuck[:_MAX_NAMED] + ["…"] * (len(stuck) > _MAX_NAMED))
        found.append(text % {"count": len(stuck), "ids": ids})
    return found


def shortfalls_without(user: User) -> list[str]:
    now = Approvers.current()
    return new_shortfalls(now, now.without(user))


def describe_short_rule(rule: ArgumentRule, able: int) -> str:
    text = ngettext(
        "A rule on %(tool)s of %(agent)s needs %(count)d person, and %(able)d can approve.",
        "A rule on %(tool)s of %(agent)s needs %(count)d people, and %(able)d can approve.",
        rule.approvals,
    )
    return text % {
        "tool": rule.tool.name,
        "agent": rule.tool.agent.name,
        "count": rule.approvals,
        "able": able,
    }
