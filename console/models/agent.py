from decimal import Decimal
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from console.models.provider import Provider
from console.policy.budgets import PATIENT, STRICT, Budget, TimeLimits
from console.policy.configurable import RESERVED_KEY
from console.policy.levels import Level
from console.policy.limits import MAX_COUNT, MAX_SECONDS
from console.policy.queues import DEFAULT_QUEUE, check_queue_name

TIMEOUT_VALIDATORS = [MinValueValidator(0.01), MaxValueValidator(86_400)]
# Without these, SQLite's columns take numbers that no date, and no column of PostgreSQL, can hold.
COUNT_VALIDATORS = [MaxValueValidator(MAX_COUNT)]
DURATION_VALIDATORS = [
    MaxValueValidator(MAX_SECONDS, _("Give at most %(limit_value)s seconds, which is a year."))
]


def _dollars_field(name: Any, help_text: Any) -> "models.DecimalField[Decimal | None, Decimal | None]":
    validators = [MinValueValidator(Decimal(0))]
    return models.DecimalField(
        name,
        max_digits=14,
        decimal_places=6,
        null=True,
        blank=True,
        validators=validators,
        help_text=help_text,
    )


# The `load_error` of an agent that no worker has.
UNLISTED = "Its graph is no longer listed in langgraph.json."


class AgentQuerySet(models.QuerySet["Agent"]):
    def active(self) -> Self:
        return self.filter(archived=False)


class Agent(models.Model):
    """A graph that the console can run. Its code is named by the environment, never by this row."""

    class Source(models.TextChoices):
        GRAPHS = "graphs", "langgraph.json"
        REFERENCE = "reference", _("Reference agent")
        DEFINED = "defined", _("Defined here")

    class OverBudget(models.TextChoices):
        STOP = "stop", _("Stop the task")
        ASK = "ask", _("Ask an operator for more")

    class OverQuota(models.TextChoices):
        WAIT = "wait", _("Wait for the next day")
        CHEAPER = "cheaper", _("Use the cheaper model")

    class OnLoop(models.TextChoices):
        STOP = "stop", _("Stop the task")
        HAND_OVER = "hand_over", _("Hand it to a person")

    class Timeouts(models.TextChoices):
        PATIENT = "patient", _("Patient: 10 minutes for a model, an hour for a tool")
        STRICT = "strict", _("Strict: 15 s for a model that streams, 30 s for a tool")

    class StoreWrites(models.TextChoices):
        PRIVATE = "private", _("Private to each end user")
        SHARED = "shared", _("Shared by all users")

    name = models.CharField(_("name"), max_length=200, unique=True)
    description = models.TextField(blank=True)
    source = models.CharField(max_length=20, choices=Source, default=Source.GRAPHS)
    archived = models.BooleanField(default=False, help_text="It takes no new tasks. Its history stays.")
    load_error = models.TextField(blank=True, help_text="Why the graph cannot run, if it cannot.")
    input_schema = models.JSONField(default=dict, blank=True)
    context_schema = models.JSONField(default=dict, blank=True)
    project = models.TextField(blank=True, help_text="The path of the langgraph.json that lists its graph.")
    ignored_keys = models.JSONField(default=list, blank=True, help_text="Of its project's langgraph.json.")
    server_keys = models.JSONField(
        default=dict, blank=True, help_text="What its project's langgraph.json says for the server API."
    )
    outline = models.JSONField(default=dict, blank=True, help_text="{nodes, edges, state}, for drawing.")
    version = models.ForeignKey(
        "console.Version",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The one in service.",
    )
    canary = models.ForeignKey(
        "console.Rollout",
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="The one that is running. It is here so that a submission need not look for one.",
    )
    level = models.CharField(max_length=2, choices=Level, blank=True)
    queue = models.CharField(_("queue"), max_length=50, default=DEFAULT_QUEUE, validators=[check_queue_name])

    budget_model_calls = models.PositiveIntegerField(
        _("model calls"), null=True, blank=True, validators=COUNT_VALIDATORS
    )
    budget_tokens = models.PositiveIntegerField(
        _("tokens"), null=True, blank=True, validators=COUNT_VALIDATORS
    )
    budget_steps = models.PositiveIntegerField(_("steps"), null=True, blank=True, validators=COUNT_VALIDATORS)
    budget_cost = _dollars_field(
        _("US dollars"), _("Left empty: no limit. Models of unknown price are not counted.")
    )
    budget_seconds = models.PositiveIntegerField(
        _("running time"),
        null=True,
        blank=True,
        validators=DURATION_VALIDATORS,
        help_text=_("Seconds on a worker. Waiting for people is not counted."),
    )
    over_budget = models.CharField(
        _("when it is spent"), max_length=10, choices=OverBudget, default=OverBudget.STOP
    )
    on_loop = models.CharField(_("in a loop"), max_length=10, choices=OnLoop, default=OnLoop.STOP)
    max_branches = models.PositiveSmallIntegerField(
        _("parallel branches"), default=5, validators=[MinValueValidator(1), MaxValueValidator(1000)]
    )

    daily_spend_cap = _dollars_field(
        _("daily spend cap"),
        _(
            "US dollars a day (UTC), for all users together. While it is set, a model without a price is refused."
        ),
    )
    over_quota = models.CharField(
        _("over a quota or the cap"), max_length=10, choices=OverQuota, default=OverQuota.WAIT
    )
    cheaper_model = models.CharField(
        _("cheaper model"), max_length=200, blank=True, help_text=_("At the same provider.")
    )
    fallback_model = models.CharField(
        _("fallback model"),
        max_length=200,
        blank=True,
        help_text=_("Asked when the first has failed for good."),
    )
    fallback_provider = models.ForeignKey(
        Provider,
        models.PROTECT,
        verbose_name=_("fallback provider"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("Left empty: the same one."),
    )
    timeouts = models.CharField(_("time-outs"), max_length=10, choices=Timeouts, default=Timeouts.PATIENT)
    silence_timeout = models.FloatField(
        _("silence timeout"),
        null=True,
        blank=True,
        validators=TIMEOUT_VALIDATORS,
        help_text=_("Seconds without a byte from a model that streams. Left empty: as above."),
    )
    reply_timeout = models.FloatField(
        _("reply timeout"),
        null=True,
        blank=True,
        validators=TIMEOUT_VALIDATORS,
        help_text=_("Seconds for the whole reply of a model that does not stream. Left empty: as above."),
    )
    model_cache_seconds = models.PositiveIntegerField(
        _("model cache seconds"),
        null=True,
        blank=True,
        validators=DURATION_VALIDATORS,
        help_text=_("Reuse the reply to the same user's exact same prompt. Left empty: never."),
    )

    approval_expiry = models.PositiveIntegerField(
        _("approval expiry"),
        null=True,
        blank=True,
        validators=DURATION_VALIDATORS,
        help_text=_("Seconds until an undecided approval is rejected. Left empty: never."),
    )

    requesters_answer = models.BooleanField(
        _("requesters answer its questions"),
        default=False,
        help_text=_(
            "Whoever starts a task may answer its graph's own questions. They never decide an action."
        ),
    )
    open_keys = models.JSONField(
        _("open keys"),
        default=list,
        blank=True,
        help_text=_("The keys of the context and of configurable that anyone who starts a task may set."),
    )
    store_writes = models.CharField(
        _("what it writes to the store is"), max_length=10, choices=StoreWrites, default=StoreWrites.PRIVATE
    )

    # Only on the agent of a task that a worker holds, and as of that transaction.
    level_in_force: Level
    classed_nodes: list[str]
    classed_functions: list[str]

    objects = AgentQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        verbose_name = _("agent")
        verbose_name_plural = _("agents")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.over_quota == self.OverQuota.CHEAPER and not self.cheaper_model:
            raise ValidationError({"cheaper_model": _("Name the model to use when over a quota.")})
        for key in filter(RESERVED_KEY.match, self.open_keys):
            message = _("“%(key)s” is set by the console or by LangGraph, so it cannot be opened.")
            raise ValidationError({"open_keys": message % {"key": key}})

    @property
    def load_error_summary(self) -> str:
        """The last line, which in a traceback names the error."""
        return self.load_error.strip().rpartition("\n")[2]

    @property
    def takes_messages(self) -> bool:
        """Whether a line of text can be its input. A graph that declares no keys may take anything."""
        return "messages" in self.input_schema.get("properties", ["messages"])

    @property
    def budget(self) -> Budget:
        """Each task's budget: what an admin has set, and the default for the rest."""
        chosen = {part: getattr(self, f"budget_{part}") for part in Budget._fields}
        return Budget(**{part: limit for part, limit in chosen.items() if limit is not None})

    def has_budget_of(self, part: str) -> bool:
        """Whether someone has set this part of `budget`."""
        return getattr(self, f"budget_{part}") is not None

    @property
    def timeouts_in_force(self) -> TimeLimits:
        preset = STRICT if self.timeouts == self.Timeouts.STRICT else PATIENT
        return TimeLimits(
            self.silence_timeout or preset.silence,
            self.reply_timeout or preset.reply,
            preset.tool,
        )
