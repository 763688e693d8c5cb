"""Starting a task, in a new thread or as a thread's next message."""

from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.actions.tasks.submissions import submit_task
from console.admin.action_forms import ActionForm, TextField, parse_json
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.tasks.start_fields import AgentChoice, file_limit
from console.admin.views import FormResult, current_user, render_page
from console.agents.reference import REFERENCE_AGENTS
from console.errors import Conflict, InvalidKey
from console.models import Agent, Task
from console.policy.attachments import message_with_files
from console.policy.roles import Verb
from console.queries.access import can, tasks_for
from console.queries.agents import find_agent
from console.vault import UnreadableSecret


def _sort_key(agent: Agent) -> tuple[bool, bool, int]:
    """Sort the user's own agents first, then the reference agents in their suggested order."""
    reference_index = [*REFERENCE_AGENTS].index(agent.name) if agent.name in REFERENCE_AGENTS else -1
    return bool(agent.load_error), not agent.takes_messages, reference_index


def start_form_context(request: HttpRequest) -> dict[str, Any]:
    """Return the context of console/tasks/start_form.html, with this user's last agent preselected."""
    agents = sorted(Agent.objects.active().select_related("version").defer("outline"), key=_sort_key)
    recent_agents = Task.objects.filter(requester=current_user(request)).values_list("agent__name", flat=True)
    selected = request.GET.get("agent") or recent_agents.first()
    return {
        "agents": [_choice(request, agent) for agent in agents],
        "selected": selected,
        "file_limit": file_limit(),
    }


def _choice(request: HttpRequest, agent: Agent) -> AgentChoice:
    return AgentChoice(agent, sets_any_key=can(request.user, Verb.ACT_FOR_OTHERS))


@page(
    "start/",
    name="start",
    roles=Verb.SUBMIT,
    sidebar=Link(gettext_lazy("Start a task"), "add_circle", position=50),
)
def start(request: HttpRequest) -> HttpResponse:
    return render_page(request, "console/tasks/start.html", _("Start a task"), **start_form_context(request))


class _SettingsField(TextField):
    def to_python(self, value: Any) -> Any:
        text = super().to_python(value).strip()
        if not isinstance(parsed := parse_json(text or "{}", subject=self.label), dict):
            raise ValidationError(_("The %(part)s must be a JSON object.") % {"part": self.label})
        return parsed


class StartForm(ActionForm):
    agent = TextField()
    mode = TextField(empty_value=Task.Mode.LIVE)
    user = TextField(strip=True, empty_value=None)
    context = _SettingsField(label="context")
    config = _SettingsField(label="config")
    metadata = _SettingsField(label="metadata")


class InputForm(ActionForm):
    """A message or, if the box is ticked or the agent takes no messages, JSON. `keys` has the other keys."""

    input = TextField()

    def __init__(self, request: HttpRequest, agent: Agent, keys: dict[str, Any]) -> None:
        super().__init__(request.POST)
        self.agent, self.keys, self.uploads = agent, keys, request.FILES.getlist("files")

    def clean_input(self) -> Any:
        text = self.cleaned_data["input"]
        is_json = "json" in self.data or not self.agent.takes_messages
        if is_json and self.uploads:
            raise ValidationError(_("Files go with a message, not with JSON."))
        if is_json and text.strip():
            return parse_json(text, subject=_("The input"))
        if not self.agent.takes_messages and "input" not in self.data:
            return self.keys
        if self.uploads or (self.keys and text.strip()):
            message = message_with_files(text, [*map(_read_upload, self.uploads)])
            is_list = self.agent.input_schema.get("type") == "array"
            return [message] if is_list else {"messages": [message], **self.keys}
        return text


def _read_upload(file: UploadedFile) -> tuple[str, str, bytes]:
    if not file.size:
        raise ValidationError(_("The file “%(name)s” is empty.") % {"name": file.name})
    return file.name or "", file.content_type or "", file.read()


@page("start/submit/", name="submit", roles=Verb.SUBMIT)
@idempotent_form_handler
def submit(request: HttpRequest) -> FormResult:
    data = StartForm(request.POST).validated()
    agent = find_agent(data["agent"])
    # With every key, so that the action refuses one that has been closed since the form was opened.
    filled = AgentChoice(agent, sets_any_key=True).read(request.POST)
    data["context"] = filled["context"] | data["context"]
    if isinstance(typed := data["config"].get("configurable", {}), dict):
        data["config"]["configurable"] = filled["configurable"] | typed
    try:
        return _submit(request, agent, filled["input"], mode=data["mode"], user=data["user"], settings=data)
    except InvalidKey as refusal:
        # The page sends a key's own field only while it shows it, which it does not beside JSON.
        if (own_field := f"{refusal.field}.{refusal.key}") in request.POST:
            refusal.field = own_field
        raise


@page("tasks/<uuid:task_id>/continue/", name="continue", roles=Verb.ENTER)
@idempotent_form_handler
def continue_thread(request: HttpRequest, task_id: UUID) -> FormResult:
    """The next task has this one's settings, and the other keys of its input that the graph requires."""
    task = get_object_or_404(tasks_for(request.user), pk=task_id)
    try:
        settings = task.unmasked_settings()
    except UnreadableSecret as error:
        raise Conflict(str(error)) from error
    required = set(task.agent.input_schema.get("required", ())) - {"messages"}
    repeats = task.agent.takes_messages and isinstance(task.input, dict)
    keys = {key: task.input[key] for key in required & task.input.keys()} if repeats else {}
    return _submit(request, task.agent, keys, mode=task.mode, thread_id=task.thread_id, settings=settings)


def _submit(request: HttpRequest, agent: Agent, keys: dict[str, Any], **options: Any) -> FormResult:
    value = InputForm(request, agent, keys).validated()["input"]
    task = submit_task(agent.name, value, actor=current_user(request), **options)
    return FormResult(go_to=reverse("admin:task", args=[task.pk]))
