"""Evaluation sets, and the form that edits a case."""

import json
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.views import FormResult, current_user, form_handler, paginate, post_value, render_page
from console.errors import Invalid
from console.models import Agent, Case, CaseSet
from console.policy.limits import BODY_BYTES
from console.policy.values import as_text
from console.releases.actions import cases, recording
from console.releases.admin.versions import get_observable_or_404
from console.releases.rules.cases import CaseSpec, Checks
from console.releases.wording import OUTCOMES
from console.templatetags.console import user_request

_SETS = CaseSet.objects.select_related("agent")


def _redirect_to(route: str, pk: int) -> FormResult:
    return FormResult(go_to=reverse(f"admin:{route}", args=[pk]))


@idempotent_form_handler
def add_set(request: HttpRequest, agent_id: int) -> FormResult:
    case_set = cases.ensure_set(
        get_observable_or_404(request, Agent, agent_id),
        post_value(request, "name"),
        actor=current_user(request),
    )
    return _redirect_to("case_set", case_set.pk)


def set_page(request: HttpRequest, set_id: int) -> HttpResponse:
    case_set = get_observable_or_404(request, _SETS, set_id)
    rows = paginate(request, case_set.cases.defer("input", "history"))
    return render_page(
        request,
        "console/releases/set.html",
        str(case_set),
        set=case_set,
        pages=rows,
        rows=[(case, _checks_as_text(case.checks)) for case in rows.rows],
        labelled=case_set.cases.filter(model_labelled=True).count(),
        runs=case_set.evaluations.select_related("candidate", "baseline")[:5],
        max_bytes=BODY_BYTES - 10_000,  # Leaves room for the rest of the multipart body.
    )


@form_handler
def remove_set(request: HttpRequest, set_id: int) -> FormResult:
    cases.remove_set(case_set := get_observable_or_404(request, _SETS, set_id), actor=current_user(request))
    return _redirect_to("agent_releases", case_set.agent_id)


@idempotent_form_handler
def import_file(request: HttpRequest, set_id: int) -> FormResult:
    file = request.FILES.get("file")
    content = file.read(BODY_BYTES + 1) if file else b""
    imported = cases.import_cases(
        get_observable_or_404(request, _SETS, set_id),
        content,
        actor=current_user(request),
        encoding=post_value(request, "encoding"),
    )
    return FormResult(_("Imported: %(added)d. Already there: %(already_there)d.") % vars(imported))


def _checks_as_text(checks: dict[str, Any]) -> dict[str, str]:
    """Format each check as form text. A viewer's checks are redacted, so they may not be valid."""

    def format_check(name: str, value: Any) -> str:
        if name.startswith("tools_") and isinstance(value, list):
            return "\n".join(
                f"{tool['name']} {format_check('', tool.get('args', ''))}".strip() for tool in value
            )
        if name == "contains" and not any(set(one) & set("|\n") or one.startswith('["') for one in value):
            return "\n".join(value)
        return as_text(value)

    return {name: format_check(name, checks[name]) for name in Checks.model_fields if name in checks}


def case_form(request: HttpRequest, set_id: int | None = None, case_id: int = 0) -> HttpResponse:
    if set_id is not None:
        case, initial = Case(set=get_observable_or_404(request, _SETS, set_id)), {}
    else:
        case = get_observable_or_404(request, Case.objects.select_related("set__agent"), case_id)
        initial = _checks_as_text(case.checks)
        for name, value in {
            "name": case.name,
            "input": user_request(case),
            "history": case.history or "",
        }.items():
            initial[name] = (
                value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
            )
    return render_page(
        request,
        "console/releases/case.html",
        _("Case %(id)d") % {"id": case.pk} if case.pk else _("Add a case"),
        case=case,
        initial=initial,
        recorded=case.recordings.values_list("name", flat=True).order_by("name").distinct()
        if case.pk
        else [],
        editable=cases.may_change(current_user(request), case),
        outcomes=OUTCOMES,
    )


@idempotent_form_handler
def save_case(request: HttpRequest, set_id: int | None = None, case_id: int = 0) -> FormResult:
    user, values = (
        current_user(request),
        {name: post_value(request, name) for name in CaseSpec.model_fields},
    )
    if set_id is not None:
        return _redirect_to(
            "case_set",
            cases.add_case(get_observable_or_404(request, _SETS, set_id), values, actor=user).set_id,
        )
    case = get_observable_or_404(request, Case, case_id)
    match post_value(request, "do"):
        case "remove":
            cases.remove_case(case, actor=user)
        case "save":
            cases.change_case(case, values, actor=user)
        case _:
            raise Invalid(_("A case can be saved or removed."))
    return _redirect_to("case_set", case.set_id)


@idempotent_form_handler
def case_from_task(request: HttpRequest, task_id: UUID) -> FormResult:
    case = recording.case_from_task(task_id, actor=current_user(request))
    message = _(
        "The task is a case of the set “%(name)s”. Its checks are what it did, as people corrected it."
    )
    messages.success(request, message % {"name": case.set.name})
    return _redirect_to("case", case.pk)
