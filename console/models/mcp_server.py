from django.db import models
from django.utils.translation import gettext_lazy as _


class McpServer(models.Model):
    SECRETS = ("connection",)

    name = models.CharField(max_length=200, unique=True)
    where = models.CharField(max_length=500, help_text="Its command or host, without what may be secret.")
    connection = models.TextField(help_text="A `ServerConfig` as JSON, encrypted.")
    applied = models.BooleanField(
        default=False, help_text="Set by `apply`, so it may name code and variables."
    )
    listing = models.JSONField(null=True, help_text="{tools, resources, prompts}, as last seen.")
    listing_digest = models.CharField(max_length=32, blank=True)

    class Meta:
        ordering = ["name"]
        verbose_name = _("MCP server")

    def __str__(self) -> str:
        return self.name


class McpProbe(models.Model):
    """The result of one worker's last check of one server."""

    server = models.ForeignKey(McpServer, models.CASCADE, related_name="probes", db_index=False)
    worker = models.CharField(max_length=200)
    at = models.DateTimeField()
    error = models.TextField(blank=True)
    refused = models.BooleanField(default=False, help_text="The server answered, and refused the token.")
    connections = models.PositiveIntegerField(help_text="How many it has made. More than one were rebuilt.")

    class Meta:
        ordering = ["worker"]
        constraints = [models.UniqueConstraint(fields=["server", "worker"], name="one_probe_per_worker")]

    def __str__(self) -> str:
        return f"{self.server} from {self.worker}"
