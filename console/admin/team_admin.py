"""The model admin of a team's own models (docs/how-to/extend-the-console.md)."""

from collections.abc import Callable, Iterable
from typing import Any

from django.conf import settings
from django.contrib.admin import AdminSite
from django.contrib.admin.options import BaseModelAdmin, InlineModelAdmin
from django.contrib.admin.utils import NestedObjects
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model, QuerySet
from django.forms import BaseFormSet, ModelForm
from django.http import HttpRequest
from django.urls import URLPattern, URLResolver
from django.utils.text import capfirst
from unfold.widgets import UnfoldAdminTextInputWidget

from console.actions.team_rows import audit_admin_action, audit_removal, audit_row
from console.admin.base import RoleAdmin
from console.admin.navigation import Link
from console.admin.pages import restricted
from console.admin.roles import Roles, has_role, role_names
from console.admin.views import current_user

# Unfold serves these by itself, outside `change_roles` and the audit log.
_UNSUPPORTED = (
    "actions_row",
    "actions_list",
    "actions_detail",
    "actions_submit_line",
    "change_form_datasets",
)


def require_team_model(model: type[Model]) -> None:
    if not _is_team_model(model):
        raise ImproperlyConfigured(
            f"{model._meta.label} cannot have a ModelAdmin or an inline: its rows are not those of an app in "
            "AGENTOPS_APPS. The console's own change only through its pages and its API."
        )


def _is_team_model(model: Any) -> bool:
    """A proxy or a subclass shows its parents' rows, so those must be the team's too."""
    apps = [one._meta.app_config for one in (model, *model._meta.all_parents)]
    return all(app and app.name in settings.TEAM_APPS for app in apps)


class _TeamAdmin(BaseModelAdmin):
    """What a model admin and its inlines share."""

    admin_site: AdminSite
    view_roles: Roles = ()
    change_roles: Roles = ()  # They add, change and delete rows and run actions, so they can also view.

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return has_role(request.user, self.view_roles)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return has_role(request.user, self.change_roles)

    has_add_permission = has_delete_permission = has_change_permission

    def get_autocomplete_fields(self, request: HttpRequest) -> Any:
        """Django searches only a list that the user may open. The other fields get a plain select."""
        related: dict[str, Any] = {
            name: self.opts.get_field(name).related_model for name in super().get_autocomplete_fields(request)
        }
        return [
            name
            for name, model in related.items()
            if _is_team_model(model) and self.admin_site.get_model_admin(model).has_view_permission(request)
        ]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        """Link to none of the console's pages: not all have the addresses that Django's widgets expect."""
        if not db_field.related_model or _is_team_model(db_field.related_model):
            return super().formfield_for_dbfield(db_field, request, **kwargs)
        if db_field.name in self.raw_id_fields and not db_field.many_to_many:
            kwargs.setdefault("widget", UnfoldAdminTextInputWidget)
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and isinstance(field.widget, RelatedFieldWidgetWrapper):
            field.widget = field.widget.widget
        return field


class _TeamInline(_TeamAdmin, InlineModelAdmin):
    pass


class ModelAdmin(_TeamAdmin, RoleAdmin):
    """Django's model admin, with roles in place of permissions, and the audit log in place of its history."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if used := [name for name in _UNSUPPORTED if getattr(self, name)]:
            raise ImproperlyConfigured(
                f"{type(self).__name__} sets {used[0]}, which would bypass change_roles and the audit log. "
                "Use `actions` or `inlines`."
            )
        self.view_roles = role_names(self.view_roles) | role_names(self.change_roles)
        self.sidebar = self.sidebar or Link(
            capfirst(self.opts.verbose_name_plural), section=self.opts.app_config.verbose_name
        )
        for inline in self.inlines:
            self._with_roles(inline)  # A mistake stops the start, not the first request.

    @property
    def urls(self) -> list[Any]:
        """Restrict the views that a subclass adds too: `admin_view` alone admits every role."""
        return _restrict_urls(self.get_urls(), self.admin_site, self.view_roles)

    def get_inline_instances(self, request: HttpRequest, obj: Any = None) -> list[InlineModelAdmin]:
        inlines = [
            self._with_roles(one)(self.model, self.admin_site) for one in self.get_inlines(request, obj)
        ]
        return [inline for inline in inlines if inline.has_view_or_change_permission(request, obj)]

    def _with_roles(self, inline: Any) -> type[InlineModelAdmin]:
        """Admit the roles that both this admin and the inline do. Django would ask for permissions."""
        require_team_model(inline.model)
        if getattr(inline, "inlines", None):
            raise ImproperlyConfigured(f"{inline.__name__} has nested inlines, which would bypass the roles.")
        view = role_names(getattr(inline, "view_roles", self.view_roles))
        change = role_names(getattr(inline, "change_roles", view))
        roles = {
            "view_roles": (view | change) & role_names(self.view_roles),
            "change_roles": change & role_names(self.change_roles),
        }
        return type(inline.__name__, (inline, _TeamInline), roles)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        """Django offers an action that names no permissions to everyone who can view the list."""
        return {
            name: (action if name == "delete_selected" else _audited(action, name), name, description)
            for name, (action, _name, description) in super().get_actions(request).items()
            if getattr(action, "allowed_permissions", None) or self.has_change_permission(request)
        }

    def construct_change_message(
        self, request: HttpRequest, form: ModelForm, formsets: Iterable[BaseFormSet] | None, add: bool = False
    ) -> Any:
        """Return the changed fields' names, which Django passes to `log_addition` or `log_change`."""
        return _FieldNames(
            [*form.changed_data, *(str(one.prefix) for one in formsets or () if one.has_changed())]
        )

    def log_addition(self, request: HttpRequest, obj: Model, message: Any) -> Any:
        audit_row("added", obj, _field_names(message), actor=current_user(request))

    def log_change(self, request: HttpRequest, obj: Model, message: Any) -> Any:
        if message != _FieldNames():
            audit_row("changed", obj, _field_names(message), actor=current_user(request))

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for row in queryset:
            audit_removal(row, _cascade_counts(row), actor=current_user(request))


class _FieldNames(list[str]):
    """Told apart from a message that a subclass wrote, which may quote values."""


def _field_names(message: Any) -> list[str]:
    return list(message) if isinstance(message, _FieldNames) else []


def _cascade_counts(row: Any) -> dict[str, int]:
    collector: Any = NestedObjects(using=row._state.db)
    collector.collect([row])
    others = {model._meta.label_lower: set(rows) - {row} for model, rows in collector.model_objs.items()}
    return {label: len(rows) for label, rows in others.items() if rows}


def _audited(action: Callable[..., Any], name: str) -> Callable[..., Any]:
    def run(model_admin: ModelAdmin, request: HttpRequest, rows: QuerySet[Any]) -> Any:
        # First, because the action may change some rows and then fail.
        audit_admin_action(name, rows, actor=current_user(request))
        return action(model_admin, request, rows)

    return run


def _restrict_urls(urls: Iterable[Any], site: AdminSite, roles: Roles) -> list[Any]:
    return [
        URLResolver(
            url.pattern,
            _restrict_urls(url.url_patterns, site, roles),
            url.default_kwargs,
            url.app_name,
            url.namespace,
        )
        if isinstance(url, URLResolver)
        else URLPattern(
            url.pattern, site.admin_view(restricted(url.callback, roles)), url.default_args, url.name
        )
        for url in urls
    ]
