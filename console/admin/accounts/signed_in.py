"""Where a tab lands that was opened only to sign in again."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from console.admin.pages import page
from console.admin.views import render_page
from console.policy.roles import Verb


@page("signed-in/", name="signed_in", roles=Verb.ENTER)
def signed_in(request: HttpRequest) -> HttpResponse:
    return render_page(request, "console/accounts/signed_in.html", _("You are signed in again"))
