"""API tokens: one's own or, for an admin, everyone's."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import mark_safe
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from console.actions.accounts.tokens import DEFAULT_TOKEN_DAYS, issue_token, revoke_token
from console.admin.action_admin import ActionAdmin, RowButton, UserFilter
from console.admin.action_forms import ActionForm, NumberField, TextField
from console.admin.base import time_column
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.navigation import PEOPLE_AND_DATA, Link
from console.admin.pages import Page
from console.admin.views import FormResult, current_user, form_handler
from console.models import ApiToken
from console.policy.roles import Verb
from console.queries.access import can, tokens_for
from console.templatetags.console import time_tag, tone_badge


class TokenForm(ActionForm):
    name = TextField(
        label=_("Name"),
        widget=forms.TextInput(
            {"maxlength": 100, "autocomplete": "off", "placeholder": _("What will use it")}
        ),
        help_text=mark_safe(
            _("A token acts as you, with your roles. Send it as <code>Authorization: Bearer TOKEN</code>.")
        ),
    )
    days = NumberField(
        label=_("Expires after"),
        initial=DEFAULT_TOKEN_DAYS,
        empty_value=DEFAULT_TOKEN_DAYS,
        widget=forms.Select,
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["days"].widget.choices = [
            (days, ngettext("%(count)s day", "%(count)s days", days) % {"count": days})
            for days in (7, 30, DEFAULT_TOKEN_DAYS, 365)
        ]


@admin.register(ApiToken)
class TokenAdmin(ActionAdmin):
    view_roles = Verb.ENTER
    sidebar = Link(_("API tokens"), "key", PEOPLE_AND_DATA, 430)
    list_url_name = "tokens"
    empty_text = _("There are no tokens.")
    change_list_template = "console/accounts/tokens.html"
    list_display = ["token", "owner", "created", "expires", "last_used", "state"]
    list_filter = [UserFilter]
    search_fields = ["name", "prefix"]

    created = time_column("created_at", _("Created"))
    last_used = time_column("last_used_at", _("Last used"), "ago")

    def get_pages(self) -> list[Page]:
        return [
            Page("tokens/", self.changelist_view, "tokens", Verb.ENTER),
            Page("tokens/create/", idempotent_form_handler(self.create), "create_token", Verb.ENTER),
            Page("tokens/<int:token_id>/revoke/", form_handler(self.revoke), "revoke_token", Verb.ENTER),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiToken]:
        return tokens_for(request.user).select_related("user__identity")

    def get_list_display(self, request: HttpRequest) -> Any:
        return [name for name in self.list_display if name != "owner" or can(request.user, Verb.CONFIGURE)]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        form = TokenForm(auto_id="token-%s")
        return super().changelist_view(request, {"form": form, "hours": settings.OIDC_TOKEN_HOURS})

    def create(self, request: HttpRequest) -> FormResult:
        user = current_user(request)
        _token, text = issue_token(user, actor=user, **TokenForm(request.POST).validated())
        return FormResult(reveal=text)

    def revoke(self, request: HttpRequest, token_id: int) -> FormResult:
        revoke_token(token_id, actor=current_user(request))
        return FormResult(_("The token is revoked."))

    @admin.display(description=_("Token"), ordering="name")
    def token(self, token: ApiToken) -> str:
        waits = token.needs_sign_in and not (token.revoked_at or token.expired)
        badge = tone_badge(_("Waits for a sign-in"), "warn") if waits else ""
        return format_html("{} <code>{}…</code> {}", token.name, token.prefix, badge)

    @admin.display(description=_("User"), ordering="user__username")
    def owner(self, token: ApiToken) -> str:
        return token.user.username

    @admin.display(description=_("Expires"), ordering="expires_at")
    def expires(self, token: ApiToken) -> str:
        return time_tag(token.expires_at) if token.expires_at else tone_badge(_("Never"), "warn")

    @admin.display(description=_("State"))
    def state(self, token: ApiToken) -> str | RowButton:
        if token.revoked_at or token.expired:
            return tone_badge(_("Revoked") if token.revoked_at else _("Expired"), "plain")
        question = _("Revoke this token? Whatever uses it stops working.")
        return RowButton(_("Revoke"), reverse("admin:revoke_token", args=[token.pk]), question)
