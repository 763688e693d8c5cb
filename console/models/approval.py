from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.models.call import Call
from console.models.redaction import Personal
from console.models.task import Task
from console.policy.causes import stored_text
from console.policy.defaults import COMPUTED, applied_defaults
from console.policy.questions import Decision, Shape
from console.protocol.values import DELETED


class ApprovalQuerySet(models.QuerySet["Approval"]):
    def pending(self) -> Self:
        return self.filter(status=Approval.Status.PENDING)


class Approval(Personal):
    """A request for a person's decision, listed in the inbox."""

    class Kind(models.TextChoices):
        ACTION = "action"
        QUESTION = "question"
        IN_DOUBT = "in_doubt", "In doubt"
        BUDGET = "budget"

    class Status(models.TextChoices):
        PENDING = "pending", _("Pending")
        APPROVED = "approved", _("Approved")
        EDITED = "edited", _("Edited")
        REJECTED = "rejected", _("Rejected")
        RESPONDED = "responded", _("Responded")
        EXPIRED = "expired", _("Expired")
        CANCELLED = "cancelled", _("Cancelled")

    class Repeat(models.TextChoices):
        """What the earlier actions have that is like this call."""

        SAME = "same"
        ALIKE = "alike"
        NONE = "none"

    STATUS_AFTER = {
        Decision.APPROVE: Status.APPROVED,
        Decision.EDIT: Status.EDITED,
        Decision.REJECT: Status.REJECTED,
        Decision.RESPOND: Status.RESPONDED,
    }

    task = models.ForeignKey(Task, models.CASCADE, related_name="approvals")
    call = models.ForeignKey(Call, models.CASCADE, related_name="approvals")
    # A copy of the task's, to index approvals by requester. The task's foreign key ensures integrity.
    requester = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    kind = models.CharField(max_length=10, choices=Kind)
    shape = models.CharField(max_length=10, choices=Shape, default=Shape.GATE)
    tool = models.CharField(max_length=200, blank=True)
    args = models.JSONField(
        null=True, help_text="The agent's arguments, or the value that the graph asks with."
    )
    schema = models.JSONField(default=dict, help_text="What edited arguments, or an answer, must fit.")
    tool_schema = models.JSONField(default=dict, help_text="The tool's own, if `schema` is another.")
    description = models.TextField(blank=True, help_text="What the tool or the graph says about it.")
    fingerprint = models.CharField(max_length=32, blank=True, help_text="Of the project's code that asked.")
    reason = models.TextField(help_text="Why a person is asked.")
    cause = models.JSONField(null=True, blank=True, help_text="That sentence, as codes and parameters.")
    repeat = models.CharField(
        max_length=5, choices=Repeat, blank=True, help_text="Set if it asks because it may repeat an action."
    )
    decisions = models.JSONField(default=list, help_text="The decisions that this card takes.")

    # The terms of the rule that asked, as they were then.
    needed = models.PositiveSmallIntegerField(default=1, help_text="How many people must approve.")
    groups = models.JSONField(default=list, help_text="Whose members may approve. Empty: any operator.")
    barred = models.JSONField(default=list, help_text="The requesters, if they may not approve.")
    # A name can be changed and then reused, so `barred` and `votes` are only shown. Their ids decide.
    barred_ids = models.JSONField(default=list)
    escalate_to = models.CharField(max_length=150, blank=True)
    escalates_at = models.DateTimeField(null=True, blank=True, help_text="Null once it has.")
    votes = models.JSONField(default=list, help_text="Who has approved these arguments.")
    voter_ids = models.JSONField(default=list)
    revision = models.PositiveIntegerField(default=0, help_text="Rises with each edit that needs more votes.")

    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    edited_args = models.JSONField(null=True)
    edited_by = models.CharField(max_length=150, blank=True)
    message = models.TextField(blank=True)
    value = models.JSONField(null=True)
    decided_by = models.CharField(max_length=150, blank=True)
    decided_with = models.BigIntegerField(
        null=True, blank=True, help_text="The approval whose remembered decision has covered this one too."
    )
    session_lost = models.BooleanField(
        default=False, help_text="When it was decided, the session that its tool relies on had been lost."
    )
    earlier_call = models.ForeignKey(
        Call,
        models.DO_NOTHING,
        null=True,
        blank=True,
        related_name="+",
        db_index=False,
        db_constraint=False,  # Both are deleted with their task.
        help_text="The same call with other arguments, from before its step ran again.",
    )
    covers = models.CharField(
        max_length=32,
        blank=True,
        help_text="The graph asked about a call itself: its digest, until the call passes the gate.",
    )

    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    decided_at = models.DateTimeField(null=True, blank=True)

    objects = ApprovalQuerySet.as_manager()

    personal = ("args", "description", "reason", "cause", "edited_args", "message", "value")
    previewed = {"args": 1, "description": 0, "edited_args": 1, "message": 0, "value": 0}

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["call"], condition=Q(status="pending", shape=Shape.GATE), name="one_card_per_call"
            )
        ]
        indexes = [
            models.Index(fields=["status", "id"]),
            models.Index(fields=["decided_at"]),
            models.Index(fields=["requester", "id"], name="own_cards"),
            models.Index(fields=["requester", "decided_at"], name="own_decided_cards"),
        ]

    def __str__(self) -> str:
        return f"{self.tool or self.get_kind_display()} #{self.pk}"

    def save(self, **options: Any) -> None:
        if self._state.adding:
            self.requester_id = self.task.requester_id
        super().save(**options)

    @property
    def args_in_force(self) -> Any:
        return self.args if self.edited_args is None else self.edited_args

    @property
    def reason_text(self) -> str:
        """Why it asks, in the reader's language."""
        return stored_text(self.cause, self.reason)

    @property
    def deleted(self) -> bool:
        """Whether retention has deleted its arguments and texts."""
        return self.reason == DELETED

    @property
    def args_asked_about(self) -> Any:
        """What a vote is for: the agent's arguments, until an edit is put to the other approvers."""
        return self.args_in_force if self.revision else self.args

    @property
    def call_schema(self) -> dict[str, Any]:
        """The tool's schema as it was when this was asked."""
        return (self.tool_schema or self.schema) if self.tool else {}

    @property
    def defaults(self) -> dict[str, Any]:
        """What the tool takes for the arguments that the call leaves out."""
        return {} if self.deleted else applied_defaults(self.args_in_force, self.call_schema)

    @property
    def known_defaults(self) -> dict[str, Any]:
        return {name: value for name, value in self.defaults.items() if value is not COMPUTED}

    @property
    def computed_defaults(self) -> list[str]:
        return [name for name, value in self.defaults.items() if value is COMPUTED]

    @property
    def status_for_decider(self) -> str:
        """What `decided_by` did. Approving someone else's edit counts as approved, not edited."""
        by_another = self.status == self.Status.EDITED and self.edited_by != self.decided_by
        return self.Status.APPROVED if by_another else self.status

    @property
    def rejection_ends_task(self) -> bool:
        """A model can be told of a rejection and change course. Plain code cannot."""
        return self.shape in (Shape.VALUE, Shape.BREAKPOINT, Shape.BUDGET) or self.call.kind == Call.Kind.NODE

    @property
    def decision(self) -> Decision:
        """What the agent is told. An approval that nobody decided in time is rejected."""
        return next(
            (made for made, after in self.STATUS_AFTER.items() if after == self.status), Decision.REJECT
        )
