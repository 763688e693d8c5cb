"""API tokens: one's own or, for an admin, everyone's."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from console.actions.accounts.tokens import DEFAULT_TOKEN_DAYS, issue_token, revoke_token, tokens_for
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.views import (
    FormResult,
    current_user,
    form_handler,
    int_or_zero,
    paginate,
    post_value,
    render_page,
)
from console.policy.values import sanitize_text


def tokens(request: HttpRequest) -> HttpResponse:
    found = tokens_for(current_user(request)).select_related("user__identity")
    if owner := sanitize_text(request.GET.get("user", "")):
        found = found.filter(user__username=owner)
    lifetimes = {
        "lifetimes": (7, 30, DEFAULT_TOKEN_DAYS, 365),
        "default_days": DEFAULT_TOKEN_DAYS,
        "hours": settings.OIDC_TOKEN_HOURS,
    }
    return render_page(
        request,
        "console/accounts/tokens.html",
        _("API tokens"),
        tokens=paginate(request, found),
        owner=owner,
        **lifetimes,
    )


@idempotent_form_handler
def create(request: HttpRequest) -> FormResult:
    user = current_user(request)
    days = int_or_zero(post_value(request, "days") or str(DEFAULT_TOKEN_DAYS))
    return FormResult(
        reveal=issue_token(user, actor=user, name=post_value(request, "name").strip(), days=days)[1]
    )


@form_handler
def revoke(request: HttpRequest, token_id: int) -> FormResult:
    revoke_token(token_id, actor=current_user(request))
    return FormResult(_("The token is revoked."))
