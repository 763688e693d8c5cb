"""The list of a set's cases, and the page of one."""

from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from console.admin.action_admin import ActionAdmin
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.pages import Page
from console.admin.views import FormResult, current_user, render_page
from console.models import Case, CaseSet
from console.policy.roles import Verb
from console.queries.redaction import is_viewer_only
from console.releases.actions import cases, recording
from console.releases.admin.case_form import CaseCommandForm, CaseForm, checks_as_text
from console.releases.admin.case_sets import ImportForm
from console.templatetags.console import tone_badge


@admin.register(Case)
class CaseAdmin(ActionAdmin):
    empty_text = _("Add a case, import a file, or open a task and save it as a case.")
    change_list_template = "console/releases/set.html"
    list_display = ["case", "labelled"]
    search_fields = ["name"]

    def get_pages(self) -> list[Page]:
        once, one_set, one_case = (
            idempotent_form_handler,
            "releases/sets/<int:set_id>",
            "releases/cases/<int:case_id>",
        )
        return [
            Page(f"{one_set}/", self.set_view, "case_set", Verb.OBSERVE),
            Page(f"{one_set}/add/", self.new_case_view, "add_case", Verb.OBSERVE),
            Page(f"{one_set}/add/save/", once(self.add), "save_new_case", Verb.RELEASE),
            Page(f"{one_case}/", self.case_view, "case", Verb.OBSERVE),
            Page(f"{one_case}/save/", once(self.change), "save_case", Verb.RELEASE),
            Page("tasks/<uuid:task_id>/case/", once(self.add_from_task), "case_from_task", Verb.ENTER),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Case]:
        if request.resolver_match and (set_id := request.resolver_match.kwargs.get("set_id")):
            return Case.objects.filter(set=set_id).defer("input", "history")
        return Case.objects.select_related("set__agent")

    def get_search_fields(self, request: HttpRequest) -> Any:
        # A search would tell a viewer what the redaction hides.
        return [] if is_viewer_only(request.user) else self.search_fields

    def set_view(self, request: HttpRequest, set_id: int) -> HttpResponse:
        case_set = get_object_or_404(CaseSet.objects.select_related("agent"), pk=set_id)
        context = {
            "title": str(case_set),
            "set": case_set,
            "labelled": case_set.cases.filter(model_labelled=True).count(),
            "runs": case_set.evaluations.select_related("candidate", "baseline")[:5],
            "import_form": ImportForm(),
        }
        return self.changelist_view(request, context)

    def new_case_view(self, request: HttpRequest, set_id: int) -> HttpResponse:
        case = Case(set=get_object_or_404(CaseSet, pk=set_id))
        return _render_case(request, str(_("Add a case")), case, CaseForm())

    def case_view(self, request: HttpRequest, case_id: int) -> HttpResponse:
        case = get_object_or_404(self.get_queryset(request), pk=case_id)
        recorded = case.recordings.values_list("name", flat=True).order_by("name").distinct()
        title = _("Case %(id)d") % {"id": case.pk}
        return _render_case(request, title, case, CaseForm.showing(case), recorded=recorded)

    def add(self, request: HttpRequest, set_id: int) -> FormResult:
        case_set = get_object_or_404(CaseSet, pk=set_id)
        with (form := CaseForm(request.POST)).using_labels():
            cases.add_case(case_set, form.validated(), actor=current_user(request))
        return FormResult(go_to=reverse("admin:case_set", args=[set_id]))

    def change(self, request: HttpRequest, case_id: int) -> FormResult:
        case, user = get_object_or_404(self.get_queryset(request), pk=case_id), current_user(request)
        if CaseCommandForm(request.POST).validated()["do"] == "remove":
            cases.remove_case(case, actor=user)
        else:
            with (form := CaseForm(request.POST)).using_labels():
                cases.change_case(case, form.validated(), actor=user)
        return FormResult(go_to=reverse("admin:case_set", args=[case.set_id]))

    def add_from_task(self, request: HttpRequest, task_id: UUID) -> FormResult:
        case = recording.case_from_task(task_id, actor=current_user(request))
        message = _(
            "The task is a case of the set “%(name)s”. Its checks are what it did, as people corrected it."
        )
        messages.success(request, message % {"name": case.set.name})
        return FormResult(go_to=reverse("admin:case", args=[case.pk]))

    @admin.display(description=_("Case"))
    def case(self, case: Case) -> str:
        return render_to_string(
            "console/releases/case_row.html", {"case": case, "checks": checks_as_text(case.checks)}
        )

    @admin.display(description="")
    def labelled(self, case: Case) -> str:
        return tone_badge(_("Model-labelled"), "plain") if case.model_labelled else ""


def _render_case(
    request: HttpRequest, title: str, case: Case, form: CaseForm, **context: Any
) -> HttpResponse:
    editable = cases.may_change(current_user(request), case)
    return render_page(
        request, "console/releases/case.html", title, case=case, form=form, editable=editable, **context
    )
