"""Starting a task, in a new thread or as a thread's next message."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.actions.tasks.submissions import find_agent, submit_task
from console.admin.action_forms import ActionForm, TextField, parse_json
from console.admin.approvals.arguments import schema_types
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.views import FormResult, current_user, render_page
from console.agents.reference import REFERENCE_AGENTS
from console.models import Agent, Task
from console.policy.roles import Verb
from console.queries.access import tasks_for

_EMPTY_VALUES = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


@dataclass(frozen=True)
class AgentChoice:
    """An agent, with the input that it expects."""

    agent: Agent

    @property
    def keys(self) -> list[dict[str, Any]]:
        schema = self.agent.input_schema
        return [
            {
                "name": name,
                "types": schema_types(part, schema),
                "required": name in schema.get("required", []),
            }
            for name, part in schema.get("properties", {}).items()
        ]

    @property
    def sample(self) -> str:
        """A sample request, if this is a reference agent."""
        if self.agent.source != Agent.Source.REFERENCE or self.agent.name not in REFERENCE_AGENTS:
            return ""
        return REFERENCE_AGENTS[self.agent.name].sample()

    @property
    def example(self) -> dict[str, Any]:
        return {key["name"]: _EMPTY_VALUES.get(next(iter(key["types"]), "")) for key in self.keys}


def _sort_key(agent: Agent) -> tuple[bool, bool, int]:
    """Sort the user's own agents first, then the reference agents in their suggested order."""
    reference_index = [*REFERENCE_AGENTS].index(agent.name) if agent.name in REFERENCE_AGENTS else -1
    return bool(agent.load_error), not agent.takes_messages, reference_index


def start_form_context(request: HttpRequest) -> dict[str, Any]:
    """Return the context of console/tasks/start_form.html, with this user's last agent preselected."""
    agents = sorted(Agent.objects.all(), key=_sort_key)
    recent_agents = Task.objects.filter(requester=current_user(request)).values_list("agent__name", flat=True)
    selected = request.GET.get("agent") or recent_agents.first()
    return {"agents": [AgentChoice(agent) for agent in agents], "selected": selected}


@page(
    "start/",
    name="start",
    roles=Verb.SUBMIT,
    sidebar=Link(gettext_lazy("Start a task"), "add_circle", position=50),
)
def start(request: HttpRequest) -> HttpResponse:
    return render_page(request, "console/tasks/start.html", _("Start a task"), **start_form_context(request))


class StartForm(ActionForm):
    agent = TextField()
    mode = TextField(empty_value=Task.Mode.LIVE)


class InputForm(ActionForm):
    """A message or, if the box is ticked or the agent takes no messages, JSON."""

    input = TextField()

    def __init__(self, agent: Agent, data: Any) -> None:
        super().__init__(data)
        self.agent = agent

    def clean_input(self) -> Any:
        text = self.cleaned_data["input"]
        if text.strip() and ("json" in self.data or not self.agent.takes_messages):
            return parse_json(text, subject=_("The input"))
        return text


@page("start/submit/", name="submit", roles=Verb.SUBMIT)
@idempotent_form_handler
def submit(request: HttpRequest) -> FormResult:
    data = StartForm(request.POST).validated()
    return _submit(request, find_agent(data["agent"]), data["mode"])


@page("tasks/<uuid:task_id>/continue/", name="continue", roles=Verb.ENTER)
@idempotent_form_handler
def continue_thread(request: HttpRequest, task_id: UUID) -> FormResult:
    task = get_object_or_404(tasks_for(request.user), pk=task_id)
    return _submit(request, task.agent, task.mode, task.thread_id)


def _submit(request: HttpRequest, agent: Agent, mode: str, thread_id: UUID | None = None) -> FormResult:
    value = InputForm(agent, request.POST).validated()["input"]
    task = submit_task(agent.name, value, actor=current_user(request), thread_id=thread_id, mode=mode)
    return FormResult(go_to=reverse("admin:task", args=[task.pk]))
