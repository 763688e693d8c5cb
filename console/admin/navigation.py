"""The sidebar. The links without a section are always visible, and the sections are collapsed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from console.admin.roles import Roles, has_role

# The sections that several packages share.
AGENT_SETUP = _("Agent setup")
MODELS_AND_LIMITS = _("Models and limits")
PEOPLE_AND_DATA = _("People and data")


@dataclass(frozen=True)
class Link:
    """How a page or a model's list appears in the sidebar."""

    title: Any
    icon: str = "article"  # The name of a Material Symbol.
    section: Any = ""
    position: int = 500  # Lower comes first. A section stands where its first link does.
    shown: Callable[[], bool] = lambda: True


@dataclass(frozen=True)
class Entry:
    link: Link
    url: str
    roles: Roles


_external: list[Entry] = []


def add_external_link(link: Link, url: str, *, roles: Roles) -> None:
    _external.append(Entry(link, url, roles))


def navigation(request: HttpRequest, entries: Iterable[Entry]) -> dict[str, Any]:
    sections: dict[str, list[Entry]] = {}
    for entry in sorted([*entries, *_external], key=lambda entry: entry.link.position):
        # Translated here too, so that a team's plain "Agent setup" is our section in every language.
        section = sections.setdefault(gettext(str(entry.link.section)), [])
        if entry.link.shown() and has_role(request.user, entry.roles):
            section.append(entry)
    home = reverse("admin:index")
    matching = [
        entry
        for section in sections.values()
        for entry in section
        if request.path == entry.url or (request.path.startswith(entry.url) and entry.url != home)
    ]
    return {
        "sections": {title: section for title, section in sections.items() if section},
        "current": max(matching, key=lambda entry: len(entry.url), default=None),
    }
