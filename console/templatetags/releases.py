from django import template

from console.admin import releases, wording
from console.models import AuditEntry

register = template.Library()
register.filter("address", releases.address)


@register.filter
def check_name(name: str) -> str:
    return str(wording.CHECKS[name])


@register.filter
def told(entry: AuditEntry) -> str:
    """An entry of the audit log about a version, as words that follow its name."""
    return str(wording.RELEASE_STEPS.get(entry.action, entry.action)) % ({"previous": "–"} | entry.data)
