"""The form that defines an agent without code. A field `a__b` holds the key `b` of the definition's `a`."""

import json
from typing import Any

from django import forms
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from console.actions.agents.definitions import authored_definition
from console.admin.action_forms import (
    ActionForm,
    LinesField,
    ListField,
    NumberField,
    TextField,
    number_input,
    textarea,
)
from console.config.schema.definition import BUILT_IN_NAMES, TEAM_PATTERNS, Definition
from console.models import Agent, McpServer, Prompt, Provider, Version
from console.protocol.values import sanitize_text
from console.queries.providers import default_model_of

_PATTERNS = {
    "react": _("ReAct: call tools until it can answer"),
    "plan": _("Plan and execute: write a plan, do each step, then answer"),
    "reflect": _("Reflection: answer, review, and revise twice at most"),
    "supervisor": _("Team with a supervisor, who gives work to the members"),
    "pipeline": _("Team as a pipeline: each member takes over from the last"),
    "debate": _("Team as a debate: two rounds, then this agent judges"),
}
_OUTPUT_MODES = {
    "function": _("Function calling"),
    "native": _("Native structured output"),
    "text": _("Plain text, for a server with neither"),
}
_SOURCED = {
    "figures": _("Each figure must appear in a tool result or the request"),
    "links": _("Each link must appear in a tool result or the request"),
}


def _text(label: Any, help_text: Any = "", widget: Any = None) -> TextField:
    return TextField(label=label, help_text=help_text, widget=widget, strip=True)


class DefinitionForm(ActionForm):
    name = TextField(
        label=_("Name"),
        required=True,
        max_length=200,
        help_text=_("Requests name the agent by it. It cannot be changed later."),
    )
    description = TextField(
        label=_("What it does"),
        widget=textarea(2),
        show_hidden_initial=True,
        help_text=_("For those who choose an agent. It is no part of a version, so it changes at once."),
    )
    based_on = NumberField(widget=forms.HiddenInput)  # The version that was shown.
    note = TextField(label=_("What changed, and why"))
    draft = forms.BooleanField(required=False)

    prompt__use = _text(
        _("Start from the library"),
        _("The library prompt fills in the parts that you leave empty."),
        forms.Select,
    )
    prompt__role = _text(_("Role and goal"), _("Who the agent is, and what it is for."), textarea(4))
    prompt__boundaries = _text(
        _("Boundaries"), _("What it must not do, and when it should give up or hand over."), textarea(2)
    )
    prompt__input = _text(_("Input"), _("What its requests look like."), textarea(2))
    prompt__output = _text(_("Output format"), _("What its answer should look like."), textarea(2))
    prompt__self_check = _text(
        _("Self-check"), _("What it should make sure of before it answers."), textarea(2)
    )

    mcp_servers = ListField(label="")
    built_in_tools = ListField(label="")

    pattern = _text(_("Pattern"), widget=forms.Select(choices=[*_PATTERNS.items()]))
    members = LinesField(
        label=_("Members of the team, one on each line, in order"),
        help_text=_("Define the members first, as agents of their own."),
        widget=textarea(3),
    )

    provider = _text(_("Provider"), widget=forms.Select)
    model = _text(_("Large model"), _("For reasoning. Left empty: the provider's first."))
    small_model = _text(
        _("Small model"), _("For choosing tools, summaries and memory. Left empty: the large one.")
    )

    output__json_schema = _text(_("JSON Schema"), widget=textarea(5, code=True))
    output__mode = _text(
        _("How the schema is enforced"), widget=forms.Select(choices=[*_OUTPUT_MODES.items()])
    )
    output__sections = LinesField(label=_("Required headings, one on each line"), widget=textarea(2))
    output__sourced = ListField(label="", widget=forms.CheckboxSelectMultiple(choices=[*_SOURCED.items()]))

    context__summarize_after_tokens = _text(
        _("Summarise old turns past this many tokens"), widget=number_input()
    )
    context__result_characters = _text(
        _("Show only a preview of a tool result past this many characters"), widget=number_input()
    )
    memory__enabled = forms.BooleanField(
        label=_("Remember facts about each user from task to task"), required=False
    )
    memory__top = _text(_("Memories to recall"), widget=number_input())
    memory__threshold = _text(_("Minimum similarity, from 0 to 1"), widget=number_input("decimal"))
    memory__provider = _text(_("Provider of embeddings"), widget=forms.Select)
    memory__model = _text(
        _("Embedding model"),
        _("Left empty: the console's, which is text-embedding-3-small unless it was changed."),
    )

    @classmethod
    def starting_from(cls, version: Version | None) -> "DefinitionForm":
        """Return the form to show, with what can be chosen at present."""
        form = cls(initial=initial_values(version))
        providers = _names(Provider.objects.exclude(name=Provider.DEFAULT))
        prompts, kind = _names(Prompt.objects.all()), _("MCP server")
        for name, choices in {
            "prompt__use": [("", _("None")), *prompts],
            "provider": [("", Provider.DEFAULT), *providers],
            "memory__provider": [
                ("", _("The agent's own")),
                (Provider.DEFAULT, Provider.DEFAULT),
                *providers,
            ],
            "built_in_tools": [(name, format_html("<code>{}</code>", name)) for name in BUILT_IN_NAMES],
            "mcp_servers": [
                (name, format_html('{} <span class="subtle">{}</span>', name, kind))
                for name in McpServer.objects.values_list("name", flat=True)
            ],
        }.items():
            form.fields[name].widget.choices = choices
        if not prompts:
            del form.fields["prompt__use"]
        others = (
            Agent.objects.active()
            .filter(source=Agent.Source.DEFINED)
            .exclude(pk=version.agent_id if version else 0)
        )
        if candidates := others.exclude(version__definition__pattern__in=TEAM_PATTERNS):
            form.fields["members"].help_text = _("These can join:") + " " + ", ".join(map(str, candidates))
        if version:
            own = {"name": version.agent.name, "description": version.agent.description}
            form.initial = {**form.initial, **own, "based_on": version.number}
        return form

    def add_prefix(self, field_name: str) -> str:
        """Name an input by its key's path, as the action's refusals do."""
        return field_name.replace("__", ".")

    def clean_name(self) -> str:
        return sanitize_text(self.cleaned_data["name"]).strip()

    def clean_description(self) -> str:
        return sanitize_text(self.cleaned_data["description"])

    def clean_members(self) -> list[str]:
        return self.cleaned_data["members"] if self.cleaned_data["pattern"] in TEAM_PATTERNS else []

    def clean_model(self) -> str:
        model, name = self.cleaned_data["model"], self.cleaned_data["provider"] or Provider.DEFAULT
        provider = Provider.objects.filter(name=sanitize_text(name)).first()
        if provider is None and name == Provider.DEFAULT:
            provider = Provider()
        if not model and provider and provider.is_configured and not default_model_of(provider):
            message = _(
                "The provider “%(provider)s” lists no models. Name one here, or list them under Providers."
            )
            raise forms.ValidationError(message % {"provider": name})
        return model

    def definition(self) -> dict[str, Any]:
        """Return the definition without its empty fields, so that they take their defaults."""
        definition: dict[str, Any] = {}
        for name, value in self.validated().items():
            section, _separator, key = name.rpartition("__")
            if (section or key) in Definition.model_fields and value != "":
                (definition.setdefault(section, {}) if section else definition)[key] = value
        return definition


def initial_values(version: Version | None) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in Definition.model_validate(authored_definition(version)).model_dump().items():
        values |= (
            {f"{name}__{key}": one for key, one in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    if schema := values["output__json_schema"]:
        values["output__json_schema"] = json.dumps(schema, indent=2, ensure_ascii=False)
    return values


def _names(rows: Any) -> list[tuple[str, str]]:
    return list(rows.values_list("name", "name"))
