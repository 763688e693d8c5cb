"""The forms that static/console/forms.js sends. Each turns a POST into the arguments of an action.

A rule that the API shares belongs in the action, not in the form.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pydantic
from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.core.validators import ProhibitNullCharactersValidator
from django.forms.renderers import DjangoTemplates
from django.utils.translation import gettext as _

from console.admin.views import int_or_zero
from console.errors import Invalid
from console.policy.faults import model_fault, quoted
from console.policy.json_text import json_fault
from console.policy.limits import is_too_deep


class _Renderer(DjangoTemplates):
    form_template_name = "console/parts/form.html"
    field_template_name = "console/parts/field.html"


class ActionForm(forms.Form):
    default_renderer = _Renderer()

    def validated(self) -> dict[str, Any]:
        """Return `cleaned_data`, or raise the first error as the refusal that the page shows."""
        for name, (error, *_more) in self.errors.as_data().items():
            message = error.messages[0]
            if name == NON_FIELD_ERRORS:
                raise Invalid(message)
            field = self[name]
            # Django's own messages have a code, and do not say which field they are about.
            raise Invalid(f"{field.label}: {message}" if error.code else message, field=field.html_name)
        return self.cleaned_data

    @contextmanager
    def using_labels(self) -> Iterator[None]:
        """Reword a refusal that begins with a key, as files and the API know it, to begin with its label."""
        try:
            yield
        except Invalid as refusal:
            field = next((one for one in self if one.html_name == refusal.field and one.label), None)
            key, colon, cause = str(refusal).partition(": ")
            if field is None or not colon or key != refusal.field:
                raise
            label, source = quoted(field.label), refusal.__cause__
            while source and not isinstance(source, pydantic.ValidationError):
                source = source.__cause__
            text = (
                model_fault(label, source.errors()[0])
                if isinstance(source, pydantic.ValidationError)
                else None
            )
            raise Invalid(_("%s.") % text if text else f"{label} {cause}", field=key) from refusal


class TextField(forms.CharField):
    """Optional text as it was typed, with LF for a browser's CRLF. NUL is left for the action to replace."""

    widget = forms.TextInput({"autocomplete": "off"})

    def __init__(self, *, required: bool = False, strip: bool = False, **options: Any) -> None:
        super().__init__(required=required, strip=strip, **options)
        self.validators = [
            one for one in self.validators if not isinstance(one, ProhibitNullCharactersValidator)
        ]

    def to_python(self, value: Any) -> Any:
        return super().to_python(value and value.replace("\r\n", "\n"))


class LinesField(TextField):
    """A list of texts, one on each line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in super().to_python(value).splitlines() if line.strip()]


class ListField(forms.Field):
    """The values of the ticked boxes of one name."""

    widget = forms.CheckboxSelectMultiple

    def __init__(self, *, required: bool = False, **options: Any) -> None:
        super().__init__(required=required, **options)

    def to_python(self, value: Any) -> Any:
        return list(value or ())


class NumberField(TextField):
    """A whole number, or `empty_value`. Other text reads as 0, so that the action states the valid range."""

    def __init__(self, *, empty_value: int = 0, **options: Any) -> None:
        super().__init__(strip=True, empty_value=empty_value, **options)

    def to_python(self, value: Any) -> Any:
        return int_or_zero(str(super().to_python(value)))


class CommandField(TextField):
    """The value of the button that was pressed."""

    def __init__(self, commands: Collection[str], refusal: Any) -> None:
        super().__init__()
        self.commands, self.refusal = commands, refusal

    def validate(self, value: str) -> None:
        if value not in self.commands:
            raise ValidationError(self.refusal)


class JsonField(TextField):
    """Any JSON value. `subject` names it in an error."""

    def __init__(self, *, subject: Any, **options: Any) -> None:
        super().__init__(strip=True, **options)
        self.subject = subject

    def to_python(self, value: Any) -> Any:
        return parse_json(super().to_python(value), subject=self.subject)


def parse_json(text: str, *, subject: Any) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)  # Python reads NaN and 1e999; JSON and the database do not.
        if is_too_deep(value):
            raise RecursionError
    except (ValueError, RecursionError) as error:
        message = _("%(label)s is not valid JSON: %(cause)s.") % {
            "label": subject,
            "cause": json_fault(error),
        }
        raise ValidationError(message) from error
    return value


def textarea(rows: int, *, code: bool = False, **attrs: Any) -> forms.Textarea:
    return forms.Textarea(
        {"rows": rows, **({"class": "mono", "spellcheck": "false"} if code else {}), **attrs}
    )


def number_input(mode: str = "numeric") -> forms.TextInput:
    return forms.TextInput({"inputmode": mode, "autocomplete": "off"})
