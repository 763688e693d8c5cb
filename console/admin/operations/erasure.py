"""Erasing all the data of an account, or of an end user."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from console.actions.operations.erasure import request_erasure
from console.actions.operations.personal_data import PersonalData
from console.admin.accounts.shortfalls import warning_of_shortfalls
from console.admin.action_forms import ActionForm, TextField
from console.admin.navigation import PEOPLE_AND_DATA, Link
from console.admin.pages import page
from console.admin.views import FormResult, current_user, form_handler, render_page
from console.errors import Invalid
from console.models import Erasure
from console.policy.roles import Verb
from console.policy.task_settings import MAX_USER_CHARACTERS, check_end_user
from console.protocol.values import sanitize_text
from console.queries.people import people
from console.queries.shortfalls import shortfalls_without


class ErasureForm(ActionForm):
    name = TextField(strip=True)

    def __init__(self, person: User, data: Any) -> None:
        super().__init__(data)
        self.person = person

    def clean_name(self) -> str:
        if User.normalize_username(self.cleaned_data["name"]) != self.person.username:
            raise ValidationError(_("To confirm, type “%(name)s”.") % {"name": self.person})
        return self.person.username


@page("users/<int:user_id>/erase/", name="confirm_erasure", roles=Verb.CONFIGURE)
def confirm_erasure(request: HttpRequest, user_id: int) -> HttpResponse:
    person = get_object_or_404(people(), pk=user_id)
    return render_page(
        request,
        "console/operations/erase.html",
        _("Erase %(name)s") % {"name": person},
        person=person,
        shortfalls=shortfalls_without(person),
        **_findings(person),
    )


@page("users/<int:user_id>/erase/submit/", name="erase", roles=Verb.CONFIGURE)
@form_handler
def erase(request: HttpRequest, user_id: int) -> FormResult:
    person = get_object_or_404(people(), pk=user_id)
    ErasureForm(person, request.POST).validated()
    with warning_of_shortfalls(request):
        request_erasure(person, actor=current_user(request))
    messages.success(
        request, _("%(name)s is being erased, and will then leave this list.") % {"name": person}
    )
    return FormResult(go_to=reverse("admin:auth_user_changelist"))


@page(
    "end-users/erase/",
    name="confirm_end_user_erasure",
    roles=Verb.CONFIGURE,
    sidebar=Link(_("Erase an end user"), "person_remove", PEOPLE_AND_DATA, 446),
)
def confirm_end_user_erasure(request: HttpRequest) -> HttpResponse:
    end_user = sanitize_text(request.GET.get("end_user", ""))[: MAX_USER_CHARACTERS + 1]
    return render_page(
        request,
        "console/operations/erase_end_user.html",
        _("Erase an end user"),
        end_user=end_user,
        under_way=Erasure.objects.filter(user=None).order_by("pk")[:50],
        **(_findings(end_user) if end_user else {}),
    )


@page("end-users/erase/submit/", name="erase_end_user", roles=Verb.CONFIGURE)
@form_handler
def erase_end_user(request: HttpRequest) -> FormResult:
    check_end_user(end_user := request.POST.get("end_user", ""))
    if request.POST.get("name", "").strip() != end_user.strip():
        raise Invalid(_("To confirm, type “%(name)s”.") % {"name": end_user}, field="name")
    request_erasure(end_user, actor=current_user(request))
    messages.success(
        request, _("%(name)s is being erased, and will then leave this list.") % {"name": end_user}
    )
    return FormResult(go_to=reverse("admin:confirm_end_user_erasure"))


def _findings(person: User | str) -> dict[str, Any]:
    data = PersonalData(person)
    counts = {kind.replace(" ", "_"): count for kind, count in data.counts().items()}
    return {"counts": counts, "erasure": data.erasures.first()}
