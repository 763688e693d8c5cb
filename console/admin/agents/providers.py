"""Providers, and per-agent API keys. Keys are write-only."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Model
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext, ngettext_lazy
from unfold.widgets import UnfoldBooleanWidget

from console import vault
from console.admin.fields import KeyField, NamesField, describe_secret
from console.admin.forms import SettingsAdmin
from console.admin.navigation import MODELS_AND_LIMITS, Link
from console.admin.pages import page
from console.admin.views import FormResult, current_user, form_handler
from console.agents.provider_check import check_connection
from console.models import AgentKey, Provider
from console.policy.roles import Verb
from console.queries.providers import address_clash, default_model_of

_RATE_LABELS = {
    "requests_per_minute": ngettext_lazy("%(rate)s request a minute", "%(rate)s requests a minute", "count"),
    "tokens_per_minute": ngettext_lazy("%(rate)s token a minute", "%(rate)s tokens a minute", "count"),
    "concurrent_calls": ngettext_lazy("%(rate)s call at once", "%(rate)s calls at once", "count"),
}


class ProviderForm(forms.ModelForm):
    new_key = KeyField(
        label=_("New API key"),
        required=False,
        help_text=_("Stored encrypted, and never shown again. Type it again whenever the base URL changes."),
    )
    remove_key = forms.BooleanField(label=_("Remove the key"), required=False, widget=UnfoldBooleanWidget)
    model_names = NamesField(
        label=_("Models"),
        required=False,
        show_hidden_initial=True,
        help_text=_(
            "Separated by commas. A defined agent that names no model uses the first, and the reference "
            "agents use the first of the provider “default”."
        ),
    )


class _KeyHolderAdmin(SettingsAdmin):
    view_roles = Verb.CONFIGURE
    can_add = True

    @admin.display(description=_("API key"))
    def key(self, row: Provider | AgentKey) -> str:
        return describe_secret(row.api_key) if row.api_key else str(_("None: each graph uses its own"))

    def values_to_save(self, obj: Model, form: forms.ModelForm, change: bool) -> dict[str, Any]:
        values = super().values_to_save(obj, form, change)
        if new_key := form.cleaned_data["new_key"]:
            values["api_key"] = vault.encrypt(new_key)
            if isinstance(obj, Provider):  # Bind the key to the URL that was shown, even in a stale tab.
                values["base_url"] = obj.base_url
        elif form.cleaned_data.get("remove_key"):
            values["api_key"] = ""
        return values


@admin.register(Provider)
class ProviderAdmin(_KeyHolderAdmin):
    sidebar = Link(_("Providers"), "cloud", MODELS_AND_LIMITS, 210)
    form = ProviderForm
    empty_text = _("No providers yet. Add one to give it a key or rate limits.")
    list_display = ["name", "endpoint", "default_model", "key", "limits"]
    change_form_outer_before_template = "console/agents/provider.html"

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        key = ["key", "new_key", "remove_key"] if obj and obj.api_key else ["new_key"]
        matching = _("A graph's own model is matched to a provider by its base URL.")
        pacing = _("Calls wait their turn, so that all workers together stay under these.")
        return [
            (_("Connection"), {"fields": ["name", "base_url", *key, "model_names"], "description": matching}),
            (_("Rate limits"), {"fields": list(_RATE_LABELS), "description": pacing}),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["key", "name"] if obj and obj.name == Provider.DEFAULT else ["key"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request) and not (obj and obj.name == Provider.DEFAULT)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Add a general warning: graphs are matched to a provider by URL, so they cannot be listed."""
        deleted, *rest = super().get_deleted_objects(objs, request)
        warning = _("Its key and limits, for every graph whose own model calls %(address)s")
        return [*deleted, *(warning % {"address": provider.address} for provider in objs)], *rest

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        if provider := context["original"]:
            context = context | {"clash": address_clash(provider), "no_model": not default_model_of(provider)}
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("Address"))
    def endpoint(self, provider: Provider) -> str:
        return provider.address

    @admin.display(description=_("Default model"))
    def default_model(self, provider: Provider) -> str:
        return default_model_of(provider) or str(_("None"))

    @admin.display(description=_("Rate limits"))
    def limits(self, provider: Provider) -> str:
        rates = ((text, getattr(provider, name)) for name, text in _RATE_LABELS.items())
        texts = [text % {"count": rate, "rate": intcomma(rate)} for text, rate in rates if rate]
        return ", ".join(texts) or str(_("None"))


class AgentKeyForm(forms.ModelForm):
    new_key = KeyField(label=_("New API key"), help_text=_("Stored encrypted, and never shown again."))


@admin.register(AgentKey)
class AgentKeyAdmin(_KeyHolderAdmin):
    sidebar = Link(_("Agent keys"), "badge", MODELS_AND_LIMITS, 220)
    form = AgentKeyForm
    empty_text = _("No agent has a key of its own. Give it one to keep its bill apart from the others'.")
    list_display = ["agent", "provider", "key"]
    list_select_related = ["agent", "provider"]
    ordering = ["agent__name", "provider__name"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*(self.list_display if obj else ["agent", "provider"]), "new_key"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.list_display if obj else []


@page("providers/<int:provider_id>/test/", name="test_provider", roles=Verb.CONFIGURE)
@form_handler
def test_connection(request: HttpRequest, provider_id: int) -> FormResult:
    provider = get_object_or_404(Provider, pk=provider_id)
    available = check_connection(provider, actor=current_user(request))
    count = ngettext("Connected. It offers %d model", "Connected. It offers %d models", len(available))
    text = f"{count % len(available)}: {', '.join(available[:30]) or '–'}{', …' if available[30:] else '.'}"
    if missing := [name for name in provider.model_names if name not in available]:
        text += " " + _("It does not list: %(names)s.") % {"names": ", ".join(missing)}
    return FormResult(reveal=text)
