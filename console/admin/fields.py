"""Form fields for write-only secrets, and for lists of names."""

import re
from collections.abc import Callable
from typing import Any

from django.core.exceptions import ValidationError
from django.forms import CharField
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldAdminTextInputWidget

from console import vault
from console.errors import Invalid


class SecretField(CharField):
    """A field of a `SecretAdmin`'s form. Its value is encrypted and stored in `column`."""

    widget = UnfoldAdminPasswordWidget({"autocomplete": "new-password"})

    def __init__(
        self, *, column: str, check: Callable[[str], object], label_to_replace: Any, **options: Any
    ) -> None:
        super().__init__(**options)
        self.column, self.check, self.label_to_replace = column, check, label_to_replace

    def validate(self, value: str) -> None:
        super().validate(value)
        if value.lower().startswith("env:"):
            raise ValidationError(_("Type the value itself. Only the command “apply” can name a variable."))
        if len(value) > 4096 or not value.isprintable():
            raise ValidationError(_("This is too long, or has hidden characters. Copy it again."))
        try:
            if value:
                self.check(value)
        except Invalid as refusal:
            raise ValidationError(str(refusal)) from refusal


class AddressField(SecretField):
    def __init__(self, **options: Any) -> None:
        super().__init__(column="url", label=_("Address"), label_to_replace=_("New address"), **options)


def describe_secret(stored: str) -> str:
    if variable := vault.describe(stored).partition(":")[2]:
        return _("From the variable %(name)s") % {"name": variable}
    return str(_("Stored, encrypted"))


class KeyField(CharField):
    widget = UnfoldAdminPasswordWidget({"autocomplete": "new-password"})

    def validate(self, value: str) -> None:
        super().validate(value)
        if value.lower().startswith("env:"):
            raise ValidationError(_("Type the key itself. Only the command “apply” can name a variable."))
        if not re.fullmatch("[!-~]{0,4096}", value):
            raise ValidationError(_("A key has no spaces, accents or hidden characters. Copy it again."))


class NamesField(CharField):
    widget = UnfoldAdminTextInputWidget

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return re.findall(r"[^\s,;，、]+", value or "")
