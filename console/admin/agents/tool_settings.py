"""Settings for the built-in tools: web access and databases."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _
from langchain_core.tools import ToolException

from console.admin.base import SingleFormAdmin
from console.admin.fields import AddressField, NamesField, describe_secret
from console.admin.forms import SecretAdmin, SecretForm
from console.admin.navigation import AGENT_SETUP, Link
from console.admin.pages import page
from console.admin.views import FormResult, form_handler
from console.errors import Invalid
from console.models import Database, WebAccess
from console.policy.roles import Verb
from console.process_state import this_process
from console.tools.database_urls import validate_form_address
from console.tools.describe_tables import describe_database


class WebAccessForm(forms.ModelForm):
    domains = NamesField(
        label=_("Allowed domains"),
        required=False,
        show_hidden_initial=True,
        help_text=_("Separated by commas. Each includes its subdomains, and * allows all. Left empty: none."),
    )
    private_networks = NamesField(
        label=_("Allowed private addresses"),
        required=False,
        show_hidden_initial=True,
        help_text=_("Such as 10.2.0.0/16 or 127.0.0.1. Any other is refused, even if its domain is allowed."),
    )


@admin.register(WebAccess)
class WebAccessAdmin(SingleFormAdmin):
    sidebar = Link(_("Web access"), "public", AGENT_SETUP, 160)
    form = WebAccessForm
    saved_text = _("Saved. It applies from the next call on.")
    fieldsets = [
        (_("Search"), {"fields": ["search_url"], "description": _("For the tool web_search.")}),
        (
            _("Pages and feeds"),
            {
                "fields": ["domains", "private_networks", "page_kilobytes"],
                "description": _(
                    "For the tools fetch_page and read_feed. An agent can put what it knows into an address, "
                    "so allow only sites that you trust with it."
                ),
            },
        ),
    ]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if not this_process.sample_web_url:
            return self.fieldsets
        (title, search), *others = self.fieldsets
        note = _(
            "In the demo, the sample sites can always be read, and web_search searches them unless you name "
            "a server here. If you do, allow the domains of its results below."
        )
        return [(title, {**search, "description": note}), *others]


class DatabaseForm(SecretForm):
    address = AddressField(
        check=validate_form_address,
        help_text=_(
            "postgresql://user:password@host/database, best with a user that can read nothing else. Stored "
            "encrypted, and never shown again. Only the command “apply” can name an SQLite file."
        ),
    )
    tables = NamesField(
        label=_("Allowed tables"),
        show_hidden_initial=True,
        help_text=_("Tables or views, separated by commas, such as orders, sales.regions."),
    )


@admin.register(Database)
class DatabaseAdmin(SecretAdmin):
    sidebar = Link(_("Databases"), "database", AGENT_SETUP, 170)
    form = DatabaseForm
    empty_text = _("No databases yet. Add one for the tools describe_tables and run_sql to read.")
    list_display = ["name", "stored_address", "allowed_tables", "max_rows"]
    readonly_fields = ["stored_address"]
    change_form_outer_before_template = "console/agents/database.html"

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["name", *(["stored_address"] if obj else []), "address", "tables", "max_rows", "seconds"]

    def derived_values(self, secret: str) -> dict[str, Any]:
        return {"file": ""}

    @admin.display(description=_("Address"))
    def stored_address(self, database: Database) -> str:
        return database.file or describe_secret(database.url)

    @admin.display(description=_("Allowed tables"))
    def allowed_tables(self, database: Database) -> str:
        return ", ".join(database.tables)


@page("databases/<int:database_id>/test/", name="test_database", roles=Verb.CONFIGURE)
@form_handler
def test_database(request: HttpRequest, database_id: int) -> FormResult:
    try:
        missing = describe_database(get_object_or_404(Database, pk=database_id))["missing"]
    except ToolException as error:
        raise Invalid(str(error)) from error
    if missing:
        raise Invalid(
            _("Connected, but these tables are not there: %(names)s.") % {"names": ", ".join(missing)}
        )
    return FormResult(reveal=str(_("Connected, and every allowed table is there.")))
