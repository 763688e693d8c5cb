"""What is hidden besides the built-in kinds."""

from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from console.admin.forms import LimitsAdmin
from console.policy.personal_data import FIELDS
from console.policy.roles import Verb

_BUILT_IN = _(
    "Phone numbers, e-mail addresses, identity and card numbers and keys are always hidden in logs, exports, "
    "notifications and live streams, and from viewers. Whoever decides sees the true arguments."
)


class RedactionRuleAdmin(LimitsAdmin):
    view_verb = Verb.CONFIGURE  # A pattern may spell out the very thing that it hides.
    can_add = True
    empty_text = format_lazy("{} {}", _BUILT_IN, _("Add a field's name or a pattern to hide more."))
    list_display = ["text", "kind"]
    fieldsets = [
        (
            None,
            {
                "fields": ["kind", "text"],
                "description": format_lazy(
                    "{} {} {}.", _BUILT_IN, _("These fields are hidden already:"), ", ".join(FIELDS)
                ),
            },
        )
    ]
