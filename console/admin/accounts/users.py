"""Users and their roles."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin as DjangoUserAdmin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from unfold.forms import AdminPasswordChangeForm, UserCreationForm
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from console import wording
from console.actions.accounts.users import changing_password, save_user
from console.admin.accounts.shortfalls import warning_of_shortfalls
from console.admin.base import ConfigurationAdmin, time_column
from console.admin.navigation import PEOPLE_AND_DATA, Link
from console.admin.views import current_user
from console.policy.roles import Role, Verb
from console.queries.people import is_person, people
from console.queries.shortfalls import shortfalls_without
from console.server.actions.accounts import END_USERS_USERNAME
from console.templatetags.console import link, role_name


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


class EndUsersForm(forms.ModelForm):
    class Meta:
        labels = {"is_active": _("Let them in")}
        help_texts = {
            "is_active": _(
                "Without this, everyone who signs in through a project's own authentication is refused."
            )
        }


def _end_users_account() -> QuerySet[User]:
    return User.objects.filter(username=END_USERS_USERNAME)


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
    list_after_template = "console/accounts/end_users.html"
    change_form_before_template = "console/accounts/shortfalls.html"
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

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return people().select_related("erasure").prefetch_related("groups").order_by("username")

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        """The account of projects' end users is no person, and has a page only to turn them all away."""
        if person := super().get_object(request, object_id, from_field):
            return person
        return next((one for one in _end_users_account() if str(one.pk) == object_id), None)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None or is_person(obj):
            return super().get_fieldsets(request, obj)
        return [(None, {"fields": ["is_active"]})]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj is not None and not is_person(obj):
            kwargs["form"] = EndUsersForm
        return super().get_form(request, obj, change=change, **kwargs)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"end_users": _end_users_account().first()})

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        if (user := context["original"]) and is_person(user):
            context |= {"person": user, "shortfalls": shortfalls_without(user)}
        elif user:
            context |= {"subtitle": _("End users of projects"), "show_save_and_add_another": False}
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("Roles"))
    def role_names(self, user: User) -> str:
        if hasattr(user, "erasure"):
            return self.erase_link(user)
        return ", ".join(map(role_name, _assigned_roles(user)))

    @admin.display(description=_("Password"))
    def password_link(self, user: User) -> str:
        url = reverse("admin:auth_user_password_change", args=[user.pk])
        return link(_("Set a new password"), url)

    @admin.display(description=_("API tokens"))
    def tokens_link(self, user: User) -> str:
        url = reverse("admin:tokens", query={"user": user.username})
        return link(_("See and revoke their tokens"), url)

    @admin.display(description=_("Personal data"))
    def erase_link(self, user: User) -> str:
        text = _("Being erased") if hasattr(user, "erasure") else _("Erase this user…")
        return link(text, reverse("admin:confirm_erasure", args=[user.pk]))

    def save_model(self, request: HttpRequest, obj: Any, form: forms.ModelForm, change: bool) -> None:
        roles = form.cleaned_data["roles"] if "roles" in form.changed_data else None
        with warning_of_shortfalls(request):
            save_user(obj, self.values_to_save(obj, form, change), roles=roles, actor=current_user(request))

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        if (user := self.get_object(request, id)) and not is_person(user):
            raise Http404
        if request.method != "POST" or user is None:
            return super().user_change_password(request, id, form_url)
        with changing_password(user, actor=current_user(request)):
            return super().user_change_password(request, id, form_url)
