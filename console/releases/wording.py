"""The words that the pages of releases use for stored values."""

from django.utils.translation import gettext_lazy as _

RATES = {
    "success": _("Success rate"),
    "intent": _("Intent accuracy"),
    "tools": _("Tool-choice accuracy"),
    "format": _("Format validity"),
    "judge": _("The judge's pass rate (model-labelled)"),
}


CHECKS = {
    "outcome": _("Outcome"),
    "intent": _("Intent"),
    "fields": _("Fields equal"),
    "contains": _("Answer contains"),
    "json_schema": _("Answer fits this JSON Schema"),
    "tools_called": _("Tools called"),
    "tools_not_called": _("Tools not called"),
    "max_model_calls": _("Maximum model calls"),
    "max_tokens": _("Maximum tokens"),
    "max_cost": _("Maximum US dollars"),
    "max_seconds": _("Maximum seconds"),
    "judge": _("Model judge"),
}


OUTCOMES = {"succeeded": _("It succeeds"), "handed_over": _("It needs a person"), "gave_up": _("It gives up")}


# By audit action. Each text follows a version's name.
RELEASE_STEPS = {
    "version.added": _("was saved."),
    "version.in_service": _("went into service."),
    "version.restored": _("is back in service: version %(previous)s was rolled back."),
    "version.overridden": _("was blocked, and an admin overrode that."),
    "evaluation.finished": _("was evaluated on “%(set)s”: %(verdict)s."),
    "evaluation.cancelled": _("had its evaluation on “%(set)s” cancelled."),
    "shadow.started": _("began to mirror %(percent)s%% of tasks."),
    "canary.started": _("began a canary with %(percent)s%% of tasks."),
    "canary.rolled_back": _("was rolled back automatically."),
    **{f"canary.{end}": _("ended its canary.") for end in ("stopped", "promoted", "superseded")},
    **{f"shadow.{end}": _("stopped mirroring.") for end in ("stopped", "promoted", "superseded", "finished")},
}
