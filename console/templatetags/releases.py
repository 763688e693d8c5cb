from django import template

from console.actions.releases.links import version_url
from console.actions.releases.wording import CHECKS, RELEASE_STEPS
from console.models import AuditEntry

register = template.Library()
register.filter("version_url", version_url)


@register.filter
def check_name(name: str) -> str:
    return str(CHECKS[name])


@register.filter
def describe_release_step(entry: AuditEntry) -> str:
    """Describe an audit entry about a version, in words that follow the version's name."""
    return str(RELEASE_STEPS.get(entry.action, entry.action)) % ({"previous": "–"} | entry.data)
