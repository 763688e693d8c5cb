"""The model admin of a team's own models (docs/how-to/extend-the-console.md)."""

from collections.abc import Callable, Iterable
from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.admin.options import InlineModelAdmin
from django.db.models import Model, QuerySet
from django.forms import BaseFormSet, ModelForm
from django.http import HttpRequest
from django.urls import URLPattern, URLResolver
from django.utils.text import capfirst

from console.actions.team_rows import audit_admin_action, audit_row
from console.admin.base import RoleAdmin
from console.admin.navigation import Link
from console.admin.pages import restricted
from console.admin.roles import Roles, has_role, role_names
from console.admin.views import current_user


class ModelAdmin(RoleAdmin):
    """Django's model admin, with roles in place of permissions, and the audit log in place of its history."""

    change_roles: Roles = ()  # They add, change and delete rows and run actions, so they can also view.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.view_roles = role_names(self.view_roles) | role_names(self.change_roles)
        self.sidebar = self.sidebar or Link(
            capfirst(self.opts.verbose_name_plural), section=self.opts.app_config.verbose_name
        )

    @property
    def urls(self) -> list[Any]:
        """Restrict the views that a subclass adds too: `admin_view` alone admits every role."""
        return _restrict_urls(self.get_urls(), self.admin_site, self.view_roles)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return has_role(request.user, self.change_roles)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return has_role(request.user, self.change_roles)

    has_delete_permission = has_change_permission

    def get_inline_instances(self, request: HttpRequest, obj: Any = None) -> list[InlineModelAdmin]:
        # Django's own would ask each inline for permissions, which no user here has.
        roles = {"view_roles": self.view_roles, "change_roles": self.change_roles}
        inlines = [
            type(inline.__name__, (inline, _RoleInline), roles)(self.model, self.admin_site)
            for inline in self.get_inlines(request, obj)
        ]
        return [inline for inline in inlines if inline.has_view_or_change_permission(request, obj)]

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
            audit_row("removed", row, [], actor=current_user(request))


class _FieldNames(list[str]):
    """Told apart from a message that a subclass wrote, which may quote values."""


def _field_names(message: Any) -> list[str]:
    return list(message) if isinstance(message, _FieldNames) else []


class _RoleInline(InlineModelAdmin):
    view_roles: Roles
    change_roles: Roles

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return has_role(request.user, self.view_roles)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return has_role(request.user, self.change_roles)

    has_add_permission = has_delete_permission = has_change_permission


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
