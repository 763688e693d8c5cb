from django.urls import reverse

from console.models import Version


def version_url(version: Version) -> str:
    return f"{reverse('admin:agent_releases', args=[version.agent_id])}?version={version.number}"
