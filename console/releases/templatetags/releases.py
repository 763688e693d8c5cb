from django import template

from console.models import AuditEntry
from console.releases.links import version_url
from console.releases.wording import CHECKS, RELEASE_STEPS

register = template.Library()
register.filter("version_url", version_url)


@register.filter
def check_name(name: str) -> str:
    return str(CHECKS[name])


@register.filter
def describe_release_step(entry: AuditEntry) -> str:
    """Describe an audit entry about a version, in words that follow the version's name."""
    return str(RELEASE_STEPS.get(entry.action, entry.action)) % ({"previous": "–"} | entry.data)
