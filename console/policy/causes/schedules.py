"""Why a schedule has started no task."""

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

SENTENCES = {
    "schedule_late": ngettext_lazy(
        "Skipped: no worker ran within %(count)s minute of its time.",
        "Skipped: no worker ran within %(count)s minutes of its time.",
        "count",
    ),
    "schedule_busy": _("Skipped: its last task had not ended."),
    "schedule_restored": _("Skipped: the console was restored, and this may have run before."),
    "schedule_refused": _("It could not start a task."),
    "schedule_without_role": _("“%(user)s” may no longer start tasks."),
}
