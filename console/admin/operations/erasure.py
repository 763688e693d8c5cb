"""Erasing all of one user's data."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from console.actions.operations.erasure import count_user_data, request_erasure
from console.admin.action_forms import ActionForm, TextField
from console.admin.pages import page
from console.admin.views import FormResult, current_user, form_handler, render_page
from console.models import Erasure
from console.policy.roles import Verb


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
    person = get_object_or_404(User, pk=user_id)
    return render_page(
        request,
        "console/operations/erase.html",
        _("Erase %(name)s") % {"name": person},
        person=person,
        counts={kind.replace(" ", "_"): count for kind, count in count_user_data(person).items()},
        erasure=Erasure.objects.filter(user=person).first(),
    )


@page("users/<int:user_id>/erase/submit/", name="erase", roles=Verb.CONFIGURE)
@form_handler
def erase(request: HttpRequest, user_id: int) -> FormResult:
    person = get_object_or_404(User, pk=user_id)
    ErasureForm(person, request.POST).validated()
    request_erasure(person, actor=current_user(request))
    messages.success(
        request, _("%(name)s is being erased, and will then leave this list.") % {"name": person}
    )
    return FormResult(go_to=reverse("admin:auth_user_changelist"))
