"""Base classes of the model admins."""

import re
from collections.abc import Sequence
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.exceptions import DisallowedModelAdminLookup
from django.contrib.admin.utils import get_fields_from_path
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Field, Model, Q
from django.forms import ModelChoiceField, ModelForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin
from unfold.paginator import InfinitePaginator

from console.actions.configuration import configure
from console.actions.form_idempotency import AlreadySent
from console.admin.idempotent_forms import idempotency_guard
from console.admin.navigation import Link
from console.admin.pages import Page
from console.admin.roles import Roles, has_role, require_role
from console.admin.views import current_user
from console.errors import InvalidField, Refused
from console.models import Agent
from console.policy.roles import Verb
from console.queries.access import can
from console.queries.people import people
from console.templatetags.console import account_name, time_tag

_LOOKUP_SUFFIX = re.compile(r"__(exact|isnull|isempty|gte|lt)$")


class _NotSaved(Exception):
    """Rolls back the idempotency key of a form that failed validation, so that it can be sent again."""

    def __init__(self, response: HttpResponse) -> None:
        self.response = response


class RoleAdmin(ModelAdmin):
    """The base of every model admin on the site. It is open to admins and to `view_roles`."""

    view_roles: Roles = ()
    sidebar: Link | None = None
    empty_text: Any = _("Nothing here yet.")

    offered_accounts: Sequence[str] = ()  # Of the console's own, in a choice of users.

    view_on_site: Any = False

    def get_pages(self) -> list[Page]:
        """Return the views that it serves outside its own address."""
        return []

    def list_url(self) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return has_role(request.user, self.view_roles)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = self.sidebar.title if self.sidebar else capfirst(self.opts.verbose_name_plural)
        response = super().changelist_view(request, {"title": title, **(extra_context or {})})
        if getattr(response, "template_name", None) == "admin/invalid_setup.html":
            raise DisallowedModelAdminLookup  # Django's page blames the database for a bad address.
        return response

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        """Allow only what the list's filters offer. Django would accept any column, and regular expressions."""
        filters = [one[0] if isinstance(one, tuple | list) else one for one in self.get_list_filter(request)]
        offered = [getattr(one, "parameter_name", one) for one in filters]
        for path in (one for one in filters if isinstance(one, str)):
            field: Any = get_fields_from_path(self.model, path)[-1]
            if field.is_relation:
                offered.append(f"{path}__{field.target_field.name}")
        if self.date_hierarchy:
            offered += [f"{self.date_hierarchy}__{part}" for part in ("year", "month", "day")]
        return _LOOKUP_SUFFIX.sub("", lookup) in offered

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> type[ModelForm]:
        """A choice offers only people, or agents that are not archived, and what the row has already."""
        form: Any = super().get_form(request, obj, change=change, **kwargs)
        for name, field in form.base_fields.items():
            is_generated = isinstance(field, ModelChoiceField) and name not in form.declared_fields
            if is_generated and field.queryset.model is User:
                allowed = Q(pk__in=people()) | Q(pk=getattr(obj, f"{name}_id", None))
                field.queryset = field.queryset.filter(allowed | Q(username__in=self.offered_accounts))
                field.label_from_instance = account_name
            elif is_generated and field.queryset.model is Agent:
                field.queryset = field.queryset.filter(
                    Q(archived=False) | Q(pk=getattr(obj, f"{name}_id", None))
                )
        return form

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        raise Http404  # The audit log is the history.


class ReadOnlyAdmin(RoleAdmin):
    """Its list never counts the table."""

    view_roles: Roles = Verb.OBSERVE

    actions: Any = None
    paginator = InfinitePaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = 50

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def log_addition(self, request: HttpRequest, obj: Model, message: Any) -> Any:
        """Do nothing: Django's admin log would duplicate the audit log."""

    log_change = log_addition


class ConfigurationAdmin(ReadOnlyAdmin):
    """Admins can edit rows, and add them if `can_add`. Saves go through `configure`, and are audited."""

    can_add = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.can_add and can(request.user, Verb.CONFIGURE)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return can(request.user, Verb.CONFIGURE)

    def formfield_for_dbfield(self, db_field: Field, request: HttpRequest, **kwargs: Any) -> Any:
        # Detect changes against the values that were shown, so a stale tab cannot undo another user's edit.
        return super().formfield_for_dbfield(db_field, request, show_hidden_initial=True, **kwargs)

    def save_model(self, request: HttpRequest, obj: Model, form: ModelForm, change: bool) -> None:
        configure(obj, self.values_to_save(obj, form, change), actor=current_user(request))

    def values_to_save(self, obj: Model, form: ModelForm, change: bool) -> dict[str, Any]:
        columns = {field.name for field in self.opts.concrete_fields}
        names = form.changed_data if change else form.fields
        return {name: getattr(obj, name) for name in names if name in columns}

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            with idempotency_guard(request) as form:
                response = super().add_view(request, *args, **kwargs)
                form.go_to = response.get("Location", "")
                if not form.go_to and form.pk:
                    raise _NotSaved(response)
        except AlreadySent as sent:
            messages.info(request, str(sent))
            return redirect(sent.go_to)
        except _NotSaved as not_saved:
            return not_saved.response
        except Refused as refusal:
            vars(request)["refusal"] = refusal
            return super().add_view(request, *args, **kwargs)
        return response

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Refused as refusal:
            # The save is rolled back. A second pass redisplays the submitted form with the error above it.
            vars(request)["refusal"] = refusal
            return super().changeform_view(request, *args, **kwargs)

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> type[ModelForm]:
        form = super().get_form(request, obj, change=change, **kwargs)
        if (refusal := vars(request).get("refusal")) is None:
            return form

        def clean(self: ModelForm) -> None:
            if not isinstance(refusal, InvalidField):
                raise ValidationError(str(refusal))
            self.add_error(refusal.field if refusal.field in self.fields else None, refusal.cause)

        return type(form.__name__, (form,), {"clean": clean})


class SingleFormAdmin(ConfigurationAdmin):
    """For a table of at most one row: a form, without a list."""

    view_roles = Verb.CONFIGURE
    can_add = True
    saved_text: Any

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and not self.model.objects.exists()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        require_role(request.user, self.view_roles)
        if row := self.model.objects.first():
            return redirect(f"admin:console_{self.opts.model_name}_change", row.pk)
        return redirect(f"admin:console_{self.opts.model_name}_add")

    def message_user(self, request: HttpRequest, message: Any, *args: Any, **kwargs: Any) -> None:
        super().message_user(request, self.saved_text, *args, **kwargs)

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        overrides = {
            "subtitle": _("Settings"),
            "show_save_and_add_another": False,
            "show_save_and_continue": False,
        }
        return super().render_change_form(request, {**context, **overrides}, *args, **kwargs)


def time_column(field: str, label: Any, style: str = "full") -> Any:
    """A column, or a read-only field, that shows a time in the viewer's zone."""
    return admin.display(
        lambda self, row: time_tag(getattr(row, field), style), description=label, ordering=field
    )
