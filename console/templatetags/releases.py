from django import template

from console.admin import releases, wording
from console.models import AuditEntry

register = template.Library()
register.filter("version_url", releases.version_url)


@register.filter
def check_name(name: str) -> str:
    return str(wording.CHECKS[name])


@register.filter
def describe_release_step(entry: AuditEntry) -> str:
    """Describe an audit entry about a version, in words that follow the version's name."""
    return str(wording.RELEASE_STEPS.get(entry.action, entry.action)) % ({"previous": "–"} | entry.data)
