from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from console.models.task import Task, Thread
from console.models.tool_rule import ToolRule


class Remember(models.TextChoices):
    """What an approval can decide besides its own call: a grant, or the tool's class."""

    TASK = "task", _("For the rest of this task")
    THREAD = "thread", _("For the rest of this thread")
    READ = "read", _("Always, as a read")
    WRITE = "write", _("Always, as a write")


class Grant(models.Model):
    """A person's approval, given in advance, of a tool's calls in one task or thread. Revoking deletes it."""

    tool = models.ForeignKey(ToolRule, models.CASCADE, related_name="grants")
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="grants")
    task = models.ForeignKey(
        Task, models.CASCADE, related_name="grants", help_text="The one in which it was given."
    )
    whole_thread = models.BooleanField(default=False)
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField()
    uses = models.PositiveIntegerField(default=0, help_text="The calls that it has let through.")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.tool.name} in {self.scope} {str(self.thread_id if self.whole_thread else self.task_id)[:8]}"

    @property
    def scope(self) -> str:
        return (Remember.THREAD if self.whole_thread else Remember.TASK).value
