"""Classing a project's tools together."""

from collections.abc import Mapping

from django.db import transaction
from django.utils.translation import gettext as _

from console.actions.configuration import configure
from console.autonomy.queries.review import identity_of, lacking_class
from console.errors import Conflict
from console.models import ToolRule
from console.policy.roles import Verb
from console.queries.access import Actor, require


@transaction.atomic
def class_tools(chosen: Mapping[int, tuple[str, str]], *, actor: Actor) -> int:
    """Class all of these rules, or none. Each comes with its tool's identity as the person saw it, and a class."""
    require(actor, Verb.CONFIGURE)
    locked = ToolRule.objects.filter(pk__in=chosen).select_related("agent").select_for_update(of=["self"])
    rules = list(locked.order_by("pk"))
    waiting = set(lacking_class().filter(pk__in=chosen).values_list("pk", flat=True))
    for rule in rules:
        seen, risk = chosen[rule.pk]
        if rule.risk != risk and (rule.pk not in waiting or identity_of(rule) != seen):
            raise Conflict(
                _("%(tool)s has been classed or has changed since you opened this page. Reload it.")
                % {"tool": rule.name}
            )
    return sum(configure(rule, {"risk": chosen[rule.pk][1]}, actor=actor) for rule in rules)
