"""Custom redaction rules, which add to the built-in ones."""

from django.contrib import admin
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from console.admin.forms import SettingsAdmin
from console.admin.navigation import PEOPLE_AND_DATA, Link
from console.models import RedactionRule
from console.policy.personal_data import SENSITIVE_FIELDS
from console.policy.roles import Verb

_BUILT_IN_HELP = _(
    "Phone numbers, e-mail addresses, identity and card numbers and keys are always hidden in logs, exports, "
    "notifications and live streams, and from viewers. Whoever decides sees the true arguments."
)


@admin.register(RedactionRule)
class RedactionRuleAdmin(SettingsAdmin):
    sidebar = Link(_("Redaction"), "visibility_off", PEOPLE_AND_DATA, 450)
    view_roles = Verb.CONFIGURE  # A pattern may contain the very value that it hides.
    can_add = True
    empty_text = format_lazy("{} {}", _BUILT_IN_HELP, _("Add a field's name or a pattern to hide more."))
    list_display = ["text", "kind"]
    fieldsets = [
        (
            None,
            {
                "fields": ["kind", "text"],
                "description": format_lazy(
                    "{} {} {}.",
                    _BUILT_IN_HELP,
                    _("These fields are hidden already:"),
                    ", ".join(SENSITIVE_FIELDS),
                ),
            },
        )
    ]
