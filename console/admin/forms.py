"""Base forms and model admins for the settings pages."""

from decimal import Decimal
from typing import Any

from django.db.models import Field, Model
from django.forms import ModelChoiceField, ModelForm
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext as _

from console import vault
from console.actions.configuration import remove
from console.admin.base import ConfigurationAdmin
from console.admin.fields import SecretField
from console.admin.views import current_user
from console.policy.roles import Verb
from console.queries.prices import unpriced_models_in_use
from console.queries.references import describe_usages


class PlainNumbersForm(ModelForm):
    """Shows 0.5 and 15, where the columns hold 0.500000 and 15.0."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        numbers = {name: one for name, one in self.initial.items() if isinstance(one, Decimal | float)}
        self.initial = {
            **self.initial,
            **{name: f"{Decimal(str(one)).normalize():f}" for name, one in numbers.items()},
        }


class SettingsAdmin(ConfigurationAdmin):
    """A configuration admin that allows deleting rows wherever it allows adding them."""

    form: Any = PlainNumbersForm
    empty_labels: dict[str, Any] = {}  # The label of the empty choice, by name of an optional relation.

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_add_permission(request)

    def formfield_for_dbfield(self, db_field: Field, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if isinstance(field, ModelChoiceField):
            field.widget = field.widget.widget  # Without the pop-ups that edit the other row.
            field.empty_label = self.empty_labels.get(db_field.name, field.empty_label)
            field.widget.choices = field.choices
        if db_field.name in ("daily_cost", "daily_spend_cap") and (unpriced := unpriced_models_in_use()):
            in_use = _("These models are in use and have no price: %(models)s.") % {
                "models": ", ".join(unpriced)
            }
            field.help_text = format_html("{} <b>{}</b>", field.help_text, in_use)
        return field

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, needed, protected = super().get_deleted_objects(objs, request)
        advice = _("It is used by %(user)s. Change that first.")
        users = [advice % {"user": user} for row in objs for user in describe_usages(row)]
        return deleted, counts, needed, [*protected, *users]

    def delete_model(self, request: HttpRequest, obj: Model) -> None:
        remove(obj, actor=current_user(request))

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        """Do nothing: Django's admin log would duplicate the audit log."""


class SecretForm(ModelForm):
    """On an existing row, an empty secret field keeps the stored secret."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            if isinstance(field, SecretField) and self.instance.pk:
                field.required, field.label = False, field.label_to_replace


class SecretAdmin(SettingsAdmin):
    """For rows that hold a secret. Only admins may view them."""

    view_roles = Verb.CONFIGURE
    can_add = True

    def values_to_save(self, obj: Model, form: ModelForm, change: bool) -> dict[str, Any]:
        values = super().values_to_save(obj, form, change)
        for name, field in form.fields.items():
            if isinstance(field, SecretField) and (secret := form.cleaned_data[name]):
                values |= {field.column: vault.encrypt(secret), **self.derived_values(secret)}
        return values

    def derived_values(self, secret: str) -> dict[str, Any]:
        """Return the other columns to set when the secret changes."""
        return {}
