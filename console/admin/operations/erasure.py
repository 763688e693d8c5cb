"""Erasing all of one user's data."""

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from console.actions.operations.erasure import count_user_data, request_erasure
from console.admin.views import FormResult, current_user, form_handler, post_value, render_page
from console.errors import Invalid
from console.models import Erasure
from console.policy.roles import Verb
from console.queries.access import require


def confirm_erasure(request: HttpRequest, user_id: int) -> HttpResponse:
    require(request.user, Verb.CONFIGURE)
    person = get_object_or_404(User, pk=user_id)
    return render_page(
        request,
        "console/operations/erase.html",
        _("Erase %(name)s") % {"name": person},
        person=person,
        counts={kind.replace(" ", "_"): count for kind, count in count_user_data(person).items()},
        erasure=Erasure.objects.filter(user=person).first(),
    )


@form_handler
def erase(request: HttpRequest, user_id: int) -> FormResult:
    require(request.user, Verb.CONFIGURE)
    person = get_object_or_404(User, pk=user_id)
    if User.normalize_username(post_value(request, "name").strip()) != person.username:
        raise Invalid(_("To confirm, type “%(name)s”.") % {"name": person}, field="name")
    request_erasure(person, actor=current_user(request))
    messages.success(
        request, _("%(name)s is being erased, and will then leave this list.") % {"name": person}
    )
    return FormResult(go_to=reverse("admin:auth_user_changelist"))
