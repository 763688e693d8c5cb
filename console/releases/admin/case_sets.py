"""Adding, filling and removing evaluation sets. An agent's Releases page lists them."""

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.safestring import mark_safe
from django.utils.translation import gettext_lazy as _

from console.admin.action_admin import ActionAdmin
from console.admin.action_forms import ActionForm, TextField
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.pages import Page
from console.admin.views import FormResult, current_user, form_handler
from console.models import Agent, CaseSet
from console.policy.limits import BODY_BYTES
from console.policy.roles import Verb
from console.releases.actions import cases


class SetForm(ActionForm):
    name = TextField(label=_("Name of a new set"))


class ImportForm(ActionForm):
    file = forms.FileField(
        label=_("Import a CSV or JSON Lines file"),
        allow_empty_file=True,
        widget=forms.FileInput(
            {
                # Leaves room for the rest of the multipart body.
                "data-most-bytes": str(BODY_BYTES - 10_000),
                "data-over-limit": _("The file is larger than the limit of 2 MB."),
            }
        ),
        help_text=mark_safe(
            _(
                "It needs a column <code>input</code>. Checks are columns too, such as <code>intent</code>, "
                "<code>contains</code>, <code>tools_called</code>, <code>tools_not_called</code> and "
                "<code>judge</code>. If a row is bad, nothing is imported."
            )
        ),
    )
    encoding = TextField(
        label=_("Encoding, if it is not UTF-8"),
        widget=forms.TextInput({"list": "encodings", "autocomplete": "off", "placeholder": "UTF-8"}),
    )

    def clean_file(self) -> bytes:
        return self.cleaned_data["file"].read(BODY_BYTES + 1)


@admin.register(CaseSet)
class CaseSetAdmin(ActionAdmin):
    def get_pages(self) -> list[Page]:
        once, one_set = idempotent_form_handler, "releases/sets/<int:set_id>"
        return [
            Page("releases/agents/<int:agent_id>/sets/add/", once(self.add), "add_case_set", Verb.RELEASE),
            Page(f"{one_set}/import/", once(self.import_file), "import_cases", Verb.RELEASE),
            Page(f"{one_set}/remove/", form_handler(self.remove), "remove_case_set", Verb.CONFIGURE),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[CaseSet]:
        return CaseSet.objects.select_related("agent")

    def add(self, request: HttpRequest, agent_id: int) -> FormResult:
        agent, name = get_object_or_404(Agent, pk=agent_id), SetForm(request.POST).validated()["name"]
        case_set = cases.ensure_set(agent, name, actor=current_user(request))
        return FormResult(go_to=reverse("admin:case_set", args=[case_set.pk]))

    def import_file(self, request: HttpRequest, set_id: int) -> FormResult:
        case_set = get_object_or_404(self.get_queryset(request), pk=set_id)
        data = ImportForm(request.POST, request.FILES).validated()
        result = cases.import_cases(
            case_set, data["file"], actor=current_user(request), encoding=data["encoding"]
        )
        return FormResult(_("Imported: %(added)d. Already there: %(already_there)d.") % vars(result))

    def remove(self, request: HttpRequest, set_id: int) -> FormResult:
        case_set = get_object_or_404(self.get_queryset(request), pk=set_id)
        cases.remove_set(case_set, actor=current_user(request))
        return FormResult(go_to=reverse("admin:agent_releases", args=[case_set.agent_id]))
