"""Filters that format the dashboard's figures. An unknown value is a dash or a word, never a zero."""

import math
from decimal import Decimal

from django import template
from django.utils.translation import gettext as _

from console.models import Tally
from console.templatetags.console import dollars

register = template.Library()


@register.filter
def percent(share: float | None) -> str:
    """Rounded down, so that a failure never reads as 100%."""
    return "–" if share is None else f"{math.floor(round(share * 1000, 6)) / 10:g}%"


@register.filter
def ratio(number: float | None) -> str:
    """With two decimals, or as many as it takes for a small one not to read as zero."""
    if number is None:
        return "–"
    return f"{round(number, 2):g}" if number >= 0.1 or not number else f"{Decimal(f'{number:.2g}'):f}"


@register.filter
def seconds(length: float | None) -> str:
    if length is None:
        return "–"
    if length < 1:
        return _("%(count)d ms") % {"count": length * 1000}
    if length < 90:
        return _("%(count).1f s") % {"count": length}
    if length < 90 * 60:
        return _("%(count).1f min") % {"count": length / 60}
    return _("%(count).1f h") % {"count": length / 3600}


@register.filter
def total_cost(rollup: Tally) -> str:
    known = round(rollup.known_cost, 2) if rollup.known_cost >= 1 else rollup.known_cost
    if not rollup.unpriced_calls:
        return dollars(known)
    return _("%(known)s + unknown") % {"known": dollars(known)} if known else dollars(None)
