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
from console.admin.accounts.shortfalls import warning_of_shortfalls
from console.admin.forms import SettingsAdmin
from console.admin.navigation import PEOPLE_AND_DATA, Link
from console.admin.views import current_user
from console.queries.people import approver_groups, member_names, possible_approvers
from console.queries.shortfalls import Approvers, rules_short_of_people
from console.templatetags.console import tone_badge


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
        able = set(possible_approvers([]).values_list("username", flat=True))
        self.fields["members"].choices = [  # type: ignore[attr-defined]
            (name, name if name in able else _("%(name)s (cannot approve)") % {"name": name})
            for name in sorted({*able, *current})
        ]


@admin.register(Group)
class GroupAdmin(SettingsAdmin):
    sidebar = Link(_("Approver groups"), "groups", PEOPLE_AND_DATA, 420)
    can_add = True
    form = GroupForm
    empty_text = _("No groups yet. A rule on a tool's arguments can ask that a group's members approve.")
    fields = ["name", "members"]
    list_display = ["name", "members", "able"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return approver_groups().prefetch_related("user_set")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # Pending approvals refer to the group by name, so it cannot be renamed.
        return (["name"] if self.has_change_permission(request) else self.fields) if obj else []

    @admin.display(description=_("Members"))
    def members(self, group: Group) -> str:
        return ", ".join(member_names(group))

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist, approvers = super().get_changelist_instance(request), Approvers.current()
        short = rules_short_of_people(approvers)
        for group in changelist.result_list:
            group.able = len(approvers.among([group.name]))
            group.needed = max((rule.approvals for rule, _able in short if rule.group == group), default=0)
        return changelist

    @admin.display(description=_("Can approve"))
    def able(self, group: Any) -> str:
        if not group.able:
            return tone_badge(_("Nobody can approve"), "bad")
        text = _("%(able)d, but a rule needs %(needed)d") % vars(group)
        return tone_badge(text, "bad") if group.needed else str(group.able)

    def save_model(self, request: HttpRequest, obj: Any, form: forms.ModelForm, change: bool) -> None:
        with warning_of_shortfalls(request):
            obj.pk = save_group(obj.name, form.cleaned_data["members"], actor=current_user(request)).pk

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """List only the groups, not their memberships. `remove_group` reports what still uses a group."""
        return [str(group) for group in objs], {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        remove_group(obj, actor=current_user(request))
