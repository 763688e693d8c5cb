"""The form that edits a case. Its texts are parsed by the rules that read a row of an imported file."""

import json
from typing import Any

from django import forms
from django.utils.functional import lazy
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _

from console.admin.action_forms import ActionForm, CommandField, TextField, number_input, textarea
from console.models import Case
from console.policy.attachments import files_in
from console.protocol.values import as_text
from console.queries.task_requests import user_request
from console.releases.rules.cases import Checks
from console.releases.wording import CHECKS, OUTCOMES

_with_example = lazy(lambda text, example: format_html("{} <code>{}</code>", text, example), SafeString)


class CaseForm(ActionForm):
    input = TextField(
        label=_("Input"),
        widget=textarea(5, required=True),
        help_text=_("One message, or the graph's input as a JSON object."),
    )
    name = TextField(label=_("Name"), help_text=_("Left empty: the start of the input."))
    history = TextField(
        label=_("Earlier messages"),
        widget=textarea(2, code=True),
        help_text=_("For a later turn of a thread: a JSON list of messages, each with a role and content."),
    )
    user = TextField(label=_("End user"))
    context = TextField(
        label=_("Context"),
        widget=textarea(2, code=True),
        help_text=_("Each setting is a JSON object. Leave [secret] as it is to keep that secret."),
    )
    config = TextField(label=_("Config"), widget=textarea(2, code=True))
    metadata = TextField(label=_("Metadata"), widget=textarea(2, code=True))
    model_labelled = forms.BooleanField(label=_("Model-labelled: a model wrote its checks"), required=False)

    outcome = TextField(label=CHECKS["outcome"], widget=forms.Select(choices=[*OUTCOMES.items()]))
    intent = TextField(label=CHECKS["intent"])
    contains = TextField(
        label=CHECKS["contains"],
        widget=textarea(2),
        help_text=_("One text per line. Letter case is ignored."),
    )
    tools_called = TextField(
        label=CHECKS["tools_called"],
        widget=textarea(2, code=True),
        help_text=_with_example(
            _("One a line. Arguments that matter may follow the name:"), 'refund {"amount": 10}'
        ),
    )
    tools_not_called = TextField(label=CHECKS["tools_not_called"], widget=textarea(2, code=True))
    # Django takes a declared field off the class, so this does not hide the form's own `fields`.
    fields = TextField(  # type: ignore[assignment]
        label=CHECKS["fields"],
        widget=textarea(1, code=True),
        help_text=_with_example(
            _("Of the output, or of an answer that is JSON:"), '{"order.status": "paid"}'
        ),
    )
    json_schema = TextField(label=CHECKS["json_schema"], widget=textarea(2, code=True))
    max_model_calls = TextField(label=CHECKS["max_model_calls"], widget=number_input())
    max_tokens = TextField(label=CHECKS["max_tokens"], widget=number_input())
    max_cost = TextField(label=CHECKS["max_cost"], widget=number_input("decimal"))
    max_seconds = TextField(label=CHECKS["max_seconds"], widget=number_input("decimal"))
    judge = TextField(
        label=CHECKS["judge"],
        widget=textarea(2),
        help_text=_(
            "What a good answer does. The default model scores it from 1 to 5, and 4 passes. "
            "Its scores are marked model-labelled."
        ),
    )

    @classmethod
    def showing(cls, case: Case) -> "CaseForm":
        values = {
            "name": case.name,
            "input": case.input if files_in(case.input) else user_request(case),
            "history": case.history or "",
        }
        values |= {"user": case.user, **case.masked_settings}
        texts = {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
            for name, value in values.items()
        }
        form = cls(initial={**checks_as_text(case.checks), **texts, "model_labelled": case.model_labelled})
        if case.history:
            form["history"].field.widget.attrs["rows"] = 10
        return form


class CaseCommandForm(ActionForm):
    do = CommandField(["save", "remove"], _("A case can be saved or removed."))


def checks_as_text(checks: dict[str, Any]) -> dict[str, str]:
    """Format each check as form text. A viewer's checks are redacted, so they may not be valid."""

    def format_check(name: str, value: Any) -> str:
        if name.startswith("tools_") and isinstance(value, list):
            return "\n".join(
                f"{tool['name']} {format_check('', tool.get('args', ''))}".strip() for tool in value
            )
        if name == "contains" and not any(set(one) & set("|\n") or one.startswith('["') for one in value):
            return "\n".join(value)
        return as_text(value)

    return {name: format_check(name, checks[name]) for name in Checks.model_fields if name in checks}
