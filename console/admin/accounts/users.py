"""Users and their roles."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin as DjangoUserAdmin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.forms import AdminPasswordChangeForm, UserCreationForm
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from console import wording
from console.actions.accounts.users import changing_password, save_user
from console.admin.base import ConfigurationAdmin, time_column
from console.admin.navigation import PEOPLE_AND_DATA, Link
from console.admin.views import current_user
from console.policy.roles import Role, Verb
from console.templatetags.console import role_name


class RolesForm(forms.ModelForm):
    roles = forms.MultipleChoiceField(
        label=_("Roles"),
        choices=wording.ROLES,
        required=False,
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
        help_text=_("Without a role, a user cannot sign in."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["roles"] = _assigned_roles(self.instance)
        if hasattr(self.instance, "identity"):
            self.fields["roles"].help_text = _(
                "Single sign-on sets these anew, from the user's groups, at each sign-in."
            )


class NewUserForm(RolesForm, UserCreationForm):
    pass


def _assigned_roles(user: User) -> list[str]:
    """Unlike `roles_of`, include the roles of a deactivated user, who gets them back on reactivation."""
    names = {group.name for group in user.groups.all()} | ({Role.ADMIN.value} if user.is_superuser else set())
    return [role for role in Role.values if role in names]


@admin.register(User)
class UserAdmin(ConfigurationAdmin, DjangoUserAdmin):
    """Users can be deactivated, or erased with all their data. Tasks refer to them, so there is no delete."""

    sidebar = Link(_("Users"), "group", PEOPLE_AND_DATA, 410)
    view_roles = Verb.CONFIGURE
    can_add = True
    form = RolesForm
    add_form = NewUserForm
    add_form_template = None
    change_password_form = AdminPasswordChangeForm
    list_display = ["username", "role_names", "email", "is_active", "signed_in"]
    list_filter = []
    filter_horizontal = []
    readonly_fields = ["password_link", "tokens_link", "erase_link"]
    fieldsets = [
        (
            None,
            {
                "fields": [
                    "username",
                    "email",
                    "roles",
                    "is_active",
                    "password_link",
                    "tokens_link",
                    "erase_link",
                ]
            },
        )
    ]
    add_fieldsets = [(None, {"fields": ["username", "email", "roles", "password1", "password2"]})]

    signed_in = time_column("last_login", _("Last signed in"))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        """The console finds its own accounts by their names, which are in parentheses."""
        is_built_in = obj is not None and obj.username.startswith("(")
        return [*super().get_readonly_fields(request, obj), *["username"] * is_built_in]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).select_related("erasure").prefetch_related("groups")

    @admin.display(description=_("Roles"))
    def role_names(self, user: User) -> str:
        if hasattr(user, "erasure"):
            return self.erase_link(user)
        return ", ".join(map(role_name, _assigned_roles(user)))

    @admin.display(description=_("Password"))
    def password_link(self, user: User) -> str:
        url = reverse("admin:auth_user_password_change", args=[user.pk])
        return format_html('<a class="link" href="{}">{}</a>', url, _("Set a new password"))

    @admin.display(description=_("API tokens"))
    def tokens_link(self, user: User) -> str:
        url = reverse("admin:tokens", query={"user": user.username})
        return format_html('<a class="link" href="{}">{}</a>', url, _("See and revoke their tokens"))

    @admin.display(description=_("Personal data"))
    def erase_link(self, user: User) -> str:
        text = _("Being erased") if hasattr(user, "erasure") else _("Erase this user…")
        return format_html(
            '<a class="link" href="{}">{}</a>', reverse("admin:confirm_erasure", args=[user.pk]), text
        )

    def save_model(self, request: HttpRequest, obj: Any, form: forms.ModelForm, change: bool) -> None:
        roles = form.cleaned_data["roles"] if "roles" in form.changed_data else None
        save_user(obj, self.values_to_save(obj, form, change), roles=roles, actor=current_user(request))

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        if request.method != "POST" or (user := self.get_object(request, id)) is None:
            return super().user_change_password(request, id, form_url)
        with changing_password(user, actor=current_user(request)):
            return super().user_change_password(request, id, form_url)
