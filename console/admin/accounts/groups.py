"""Approver groups and their members."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from console.actions.accounts.groups import remove_group, save_group
from console.admin.forms import SettingsAdmin
from console.admin.navigation import PEOPLE_AND_DATA, Link
from console.admin.views import current_user
from console.policy.roles import Verb
from console.queries.people import approver_groups, member_names, users_who_may


class GroupForm(forms.ModelForm):
    members = forms.MultipleChoiceField(
        label=_("Members"),
        required=False,
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
        help_text=_("Only operators and admins decide, so only they are offered."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["members"] = current = member_names(self.instance) if self.instance.pk else []
        names = {*users_who_may(Verb.DECIDE).values_list("username", flat=True), *current}
        self.fields["members"].choices = [(name, name) for name in sorted(names)]  # type: ignore[attr-defined]


@admin.register(Group)
class GroupAdmin(SettingsAdmin):
    sidebar = Link(_("Approver groups"), "groups", PEOPLE_AND_DATA, 420)
    can_add = True
    form = GroupForm
    empty_text = _("No groups yet. A rule on a tool's arguments can ask that a group's members approve.")
    list_display = fields = ["name", "members"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return approver_groups().prefetch_related("user_set")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # Pending approvals refer to the group by name, so it cannot be renamed.
        return (["name"] if self.has_change_permission(request) else self.fields) if obj else []

    @admin.display(description=_("Members"))
    def members(self, group: Group) -> str:
        return ", ".join(member_names(group))

    def save_model(self, request: HttpRequest, obj: Any, form: forms.ModelForm, change: bool) -> None:
        obj.pk = save_group(obj.name, form.cleaned_data["members"], actor=current_user(request)).pk

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """List only the groups, not their memberships. `remove_group` reports what still uses a group."""
        return [str(group) for group in objs], {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        remove_group(obj, actor=current_user(request))
