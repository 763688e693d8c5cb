"""The library of prompts."""

from typing import Any

from django.contrib import admin, messages
from django.forms import ModelForm
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from console.actions.agents.definitions import save_prompt
from console.admin.forms import SettingsAdmin
from console.admin.navigation import AGENT_SETUP, Link
from console.admin.views import current_user
from console.config.schema.definition import PROMPT_PARTS
from console.models import Prompt


@admin.register(Prompt)
class PromptAdmin(SettingsAdmin):
    sidebar = Link(_("Prompt library"), "menu_book", AGENT_SETUP, 120)
    can_add = True
    empty_text = _("No prompts yet. Add one to share it between agents.")
    list_display = ["name", "role_excerpt"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["name"] if obj else []

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["name", *PROMPT_PARTS]

    @admin.display(description=_("Role and goal"))
    def role_excerpt(self, prompt: Prompt) -> str:
        return prompt.role[:120]

    def save_model(self, request: HttpRequest, obj: Any, form: ModelForm, change: bool) -> None:
        values = self.values_to_save(obj, form, change)
        if drafts := save_prompt(obj, values, actor=current_user(request), in_service=False):
            names = ", ".join(map(str, drafts))
            messages.info(
                request, _("These drafts have the new text, and are not yet in service: %s") % names
            )
