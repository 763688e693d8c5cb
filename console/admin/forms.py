"""What the forms for limits build on."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Field, Model
from django.forms import CharField, ModelChoiceField, ModelForm
from django.http import HttpRequest
from django.utils.translation import gettext as _
from unfold.widgets import UnfoldAdminPasswordWidget

from console.actions import vault
from console.actions.configuration import remove
from console.actions.errors import Invalid
from console.admin.base import ConfigurationAdmin
from console.admin.views import user_of


class SecretField(CharField):
    widget = UnfoldAdminPasswordWidget({"autocomplete": "new-password"})

    def __init__(self, *, check: Callable[[str], object], **options: Any) -> None:
        super().__init__(**options)
        self.check = check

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


def secret_in_words(stored: str) -> str:
    if variable := vault.describe(stored).partition(":")[2]:
        return _("From the variable %(name)s") % {"name": variable}
    return _("Stored, encrypted")


class PlainNumbers(ModelForm):
    """Shows 0.5 and 15, where the columns hold 0.500000 and 15.0."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        numbers = {name: one for name, one in self.initial.items() if isinstance(one, Decimal | float)}
        self.initial = {
            **self.initial,
            **{name: f"{Decimal(str(one)).normalize():f}" for name, one in numbers.items()},
        }


class LimitsAdmin(ConfigurationAdmin):
    """If its rows can be added, they can be removed."""

    form = PlainNumbers
    none_means: dict[str, Any] = {}  # For a relation that may be left empty.

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_add_permission(request)

    def formfield_for_dbfield(self, db_field: Field, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if isinstance(field, ModelChoiceField):
            field.widget = field.widget.widget  # Without the pop-ups that edit the other row.
            field.empty_label = self.none_means.get(db_field.name, field.empty_label)
            field.widget.choices = field.choices
        return field

    def delete_model(self, request: HttpRequest, obj: Model) -> None:
        remove(obj, actor=user_of(request))

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        """Django's own log would repeat the audit log."""
