"""The sites that may call the server API from a browser."""

from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from console.admin.forms import SettingsAdmin
from console.admin.navigation import PEOPLE_AND_DATA, Link
from console.models import AllowedOrigin


@admin.register(AllowedOrigin)
class AllowedOriginAdmin(SettingsAdmin):
    sidebar = Link(_("Allowed origins"), "public", PEOPLE_AND_DATA, 445)
    can_add = True
    empty_text = _(
        "Add the site of a chat front end, so that its pages may call /langgraph. "
        "Those under http.cors in a project's langgraph.json are allowed already."
    )
    list_display = ["origin"]
    fields = ["origin"]
