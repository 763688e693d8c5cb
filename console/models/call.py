import json
from typing import Any, Self

from django.db import models
from django.db.models.functions import Cast
from django.utils.text import Truncator

from console.models.provider import Provider
from console.models.redaction import Personal
from console.models.task import Task, Thread
from console.policy.causes import in_english
from console.policy.histories import in_ranges
from console.policy.invisible import reveal_invisible
from console.policy.levels import Risk
from console.protocol.causes import Cause, because, verbatim
from console.protocol.records import Via


class CallQuerySet(models.QuerySet["Call"]):
    def actions(self) -> Self:
        return self.exclude(risk__in=("", Risk.READ))

    def performed(self) -> Self:
        """The actions that took effect, or may have."""
        return (
            self.actions().filter(tries__gt=0).exclude(status__in=(Call.Status.FAILED, Call.Status.REFUSED))
        )

    def without_checks(self) -> Self:
        """Leave out the check of a reply that let a function through, since its execution has a row too."""
        return self.exclude(via=Via.REPLY, status=Call.Status.DONE)

    def invalidate(self) -> None:
        """Keep the calls on record, but free their keys, so that no run reuses their outcomes."""
        self.update(key=Cast("id", models.CharField()), place="")

    def with_notes(self) -> Self:
        """The calls whose result, as the model gets it, includes a note from the console or an operator."""
        has_note = models.Q(edited_args__isnull=False) | models.Q(warning__gt="")
        return self.filter(has_note | models.Q(status=Call.Status.REFUSED)).defer("result", "value", "args")

    def awaiting_start(self) -> Self:
        """That includes those that were approved with another, and are to pass their gate again."""
        sent_back = models.Q(status=Call.Status.NEW, tries=0, approvals__decided_with__isnull=False)
        waiting = models.Q(status__in=(Call.Status.ASKED, Call.Status.APPROVED)) | sent_back
        return self.filter(waiting).exclude(kind=Call.Kind.QUESTION).distinct()


class Call(Personal):
    """A row of the ledger: one call of a model, tool or classed node, or one question of the graph's."""

    class Kind(models.TextChoices):
        MODEL = "model"
        TOOL = "tool"
        NODE = "node"
        QUESTION = "question"

    class Status(models.TextChoices):
        NEW = "new"  # Not begun, or to be made again.
        ASKED = "asked"
        APPROVED = "approved"
        STARTED = "started"
        SUSPENDED = "suspended"  # It waits inside. A container is entered again if its run is let go.
        IN_DOUBT = "in_doubt"
        DONE = "done"
        FAILED = "failed"
        REFUSED = "refused"  # Forbidden or rejected; `message` is what the agent is told.
        ANSWERED = "answered"  # A person's `message` or `value` replaces the result.

    ERROR_RESULT = "error_result"  # The `error_type` of a call that is done.
    SECRETS = ("sealed_result",)

    task = models.ForeignKey(Task, models.CASCADE, related_name="calls", db_index=False)
    key = models.CharField(max_length=64)
    place = models.CharField(max_length=32)
    position = models.PositiveIntegerField(
        null=True, help_text="Among the questions of its place, or the model calls that ran there alone."
    )
    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=200)
    via = models.CharField(max_length=10, blank=True, help_text="How it is made, if not by a LangChain tool.")
    node = models.CharField(max_length=200, blank=True)
    member = models.CharField(max_length=200, blank=True, help_text="The team's member that made it.")
    status = models.CharField(max_length=10, choices=Status, default=Status.NEW)

    args = models.JSONField(null=True)
    edited_args = models.JSONField(null=True)
    state_keys = models.JSONField(null=True, help_text="Those that a node may update.")
    digest = models.CharField(max_length=32, blank=True, help_text="Of the name and original arguments.")
    tool_call_id = models.CharField(max_length=200, blank=True, help_text="The model's id for a tool call.")
    prompt = models.JSONField(default=list, help_text="[first, last] ranges of message numbers.")
    risk = models.CharField(max_length=10, choices=Risk, blank=True)
    repeatable = models.BooleanField(default=True, help_text="May be made again unasked.")
    approved = models.BooleanField(default=False)
    container = models.BooleanField(default=False, help_text="It ran a graph, or asked a question.")
    acted = models.BooleanField(default=False, help_text="An action was called from inside it.")
    covered = models.BooleanField(default=False, help_text="It has the authority of the call that it is in.")
    superseded = models.BooleanField(
        default=False, help_text="Its step ran again, with other arguments for it."
    )
    session = models.CharField(
        max_length=12, blank=True, help_text="Names what its tool keeps open between calls, if anything."
    )
    branch = models.CharField(max_length=12, blank=True, help_text="The loop guard counts each by itself.")
    inexact = models.BooleanField(default=False, help_text="Its result or error could not be kept whole.")
    superstep = models.CharField(max_length=12, blank=True, help_text="Shared by branches that run together.")
    code = models.CharField(max_length=12, blank=True, help_text="Tells which code of the agent's made it.")
    unmatched = models.BooleanField(default=False, help_text="Its step ran again, and did not make it.")

    result = models.BinaryField(null=True, help_text="The exact result, in the checkpoint serializer's form.")
    sealed_result = models.TextField(
        blank=True, help_text="The exact result, encrypted, if `result` has had credentials masked."
    )
    error_type = models.CharField(max_length=300, blank=True)
    message = models.TextField(blank=True)
    value = models.JSONField(null=True, help_text="A person's answer, or a result as it is shown.")
    warning = models.TextField(blank=True, help_text="What the model is told after the result.")

    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    reserved_tokens = models.PositiveBigIntegerField(default=0)
    cost = models.DecimalField(max_digits=16, decimal_places=8, null=True, help_text="US dollars, if known.")
    reserved_cost = models.DecimalField(max_digits=16, decimal_places=8, default=0)
    provider = models.ForeignKey(Provider, models.SET_NULL, null=True, related_name="+", db_index=False)
    cache_key = models.CharField(
        max_length=32, blank=True, help_text="Set if later calls may reuse the result."
    )
    tries = models.PositiveIntegerField(default=0)
    errors = models.PositiveIntegerField(default=0, help_text="Tries that the provider failed.")
    first_model_tries = models.PositiveIntegerField(
        default=0, help_text="Set once the fallback model takes over."
    )
    worker = models.CharField(max_length=200, blank=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    objects = CallQuerySet.as_manager()

    personal = ("args", "edited_args", "message", "value", "warning")
    previewed = {"args": 2, "edited_args": 1, "message": 0, "value": 0}

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["task", "key"], name="one_row_per_call")]
        indexes = [
            models.Index(fields=["finished_at"]),
            models.Index(fields=["name", "id"]),
            models.Index(fields=["cache_key"], condition=models.Q(cache_key__gt=""), name="call_cache"),
            models.Index(fields=["provider"], condition=models.Q(status="started"), name="calls_in_flight"),
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.status})"

    @property
    def is_action(self) -> bool:
        return self.risk not in ("", Risk.READ)

    @property
    def args_in_force(self) -> Any:
        return self.args if self.edited_args is None else self.edited_args

    @property
    def settled(self) -> bool:
        return self.status in (
            self.Status.DONE,
            self.Status.FAILED,
            self.Status.REFUSED,
            self.Status.ANSWERED,
        )

    @property
    def stopped_partway(self) -> bool:
        """Whether only its own run could finish it without repeating what it has done."""
        return self.status == self.Status.SUSPENDED and not (self.container or self.repeatable)

    @property
    def failed(self) -> bool:
        """It raised an error, or its result says that it did not work."""
        return self.status == self.Status.FAILED or self.error_type == self.ERROR_RESULT

    @property
    def outcome(self) -> str:
        """Its status, as people should read it."""
        return self.Status.FAILED.value if self.failed else self.status

    @property
    def signature(self) -> str:
        return in_english(self.mention)

    @property
    def mention(self) -> Cause:
        """A short description of the call, for use in a sentence."""
        if self.kind == self.Kind.MODEL:
            return because("the_model", model=self.name)
        if self.kind != self.Kind.TOOL:
            return because("the_step", node=self.name)
        pairs = (
            f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in self.args_in_force.items()
        )
        return verbatim(f"{self.name}({Truncator(reveal_invisible(', '.join(pairs)[:10_000])).chars(200)})")

    def prompt_messages(self, newest: int = 0) -> list[dict[str, Any]]:
        """Rebuild a model call's prompt from the thread's messages: all, or only the `newest` few."""
        numbers = in_ranges(self.prompt)[-newest:]
        span = (min(numbers, default=0), max(numbers, default=0))
        stored = Message.objects.filter(thread=self.task.thread_id, number__range=span)
        by_number = {message.number: message.data for message in stored}
        return [by_number[number] for number in numbers]


class Child(models.Model):
    """The number that a place gave to a subgraph or a `@task`, so that it has the same one after a resume."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="children")
    place = models.CharField(max_length=32)
    name = models.CharField(max_length=32)
    digest = models.CharField(max_length=32, help_text="Of its input.")
    number = models.PositiveIntegerField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"child {self.number}"


class Message(Personal):
    """A message that some prompt held. It is stored once for its thread, however many prompts repeat it."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="messages", db_index=False)
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=32)
    data = models.JSONField(help_text="{role, content, tool_calls?, tool_call_id?, name?}")

    personal = ("data",)
    previewed = {"data": 1}

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["thread", "number"], name="messages_in_order"),
            models.UniqueConstraint(fields=["thread", "digest"], name="each_message_once"),
        ]

    def __str__(self) -> str:
        return f"message {self.number}"


class OutputMessage(models.Model):
    """A message that some output or streamed state held, stored once for its thread. See `policy.histories`."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="+", db_index=False)
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=32)
    text = models.TextField(help_text="JSON. As text, keys keep their order.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["thread", "number"], name="output_messages_in_order")]

    def __str__(self) -> str:
        return f"message {self.number}"
