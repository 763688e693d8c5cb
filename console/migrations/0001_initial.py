import datetime
import uuid
from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.comparison
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True, verbose_name="name")),
                ("description", models.TextField(blank=True)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("graphs", "langgraph.json"),
                            ("reference", "Reference agent"),
                            ("defined", "Defined here"),
                        ],
                        default="graphs",
                        max_length=20,
                    ),
                ),
                (
                    "load_error",
                    models.TextField(blank=True, help_text="Why the graph cannot run, if it cannot."),
                ),
                ("input_schema", models.JSONField(blank=True, default=dict)),
                (
                    "outline",
                    models.JSONField(
                        blank=True, default=dict, help_text="{nodes, edges, state}, for drawing."
                    ),
                ),
                (
                    "level",
                    models.CharField(
                        blank=True,
                        choices=[("L1", "L1 off"), ("L2", "L2 supervised"), ("L3", "L3 automatic")],
                        max_length=2,
                    ),
                ),
                (
                    "queue",
                    models.CharField(
                        default="default",
                        max_length=50,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[a-z0-9][a-z0-9_-]{0,49}\\Z",
                                "A queue's name has up to 50 lower-case letters, digits, - and _.",
                            )
                        ],
                        verbose_name="queue",
                    ),
                ),
                ("budget_model_calls", models.PositiveIntegerField(default=25, verbose_name="model calls")),
                ("budget_tokens", models.PositiveIntegerField(default=100000, verbose_name="tokens")),
                ("budget_steps", models.PositiveIntegerField(default=100, verbose_name="steps")),
                (
                    "budget_cost",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="Left empty: no limit. Models of unknown price are not counted.",
                        max_digits=14,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                        verbose_name="US dollars",
                    ),
                ),
                (
                    "budget_seconds",
                    models.PositiveIntegerField(
                        default=3600,
                        help_text="Seconds on a worker. Waiting for people is not counted.",
                        verbose_name="running time",
                    ),
                ),
                (
                    "over_budget",
                    models.CharField(
                        choices=[("stop", "Stop the task"), ("ask", "Ask an operator for more")],
                        default="stop",
                        max_length=10,
                        verbose_name="when it is spent",
                    ),
                ),
                (
                    "on_loop",
                    models.CharField(
                        choices=[("stop", "Stop the task"), ("hand_over", "Hand it to a person")],
                        default="stop",
                        max_length=10,
                        verbose_name="in a loop",
                    ),
                ),
                (
                    "max_branches",
                    models.PositiveSmallIntegerField(
                        default=5,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="parallel branches",
                    ),
                ),
                (
                    "daily_spend_cap",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="US dollars a day (UTC), for all users together.",
                        max_digits=14,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                        verbose_name="daily spend cap",
                    ),
                ),
                (
                    "over_quota",
                    models.CharField(
                        choices=[("wait", "Wait for the next day"), ("cheaper", "Use the cheaper model")],
                        default="wait",
                        max_length=10,
                        verbose_name="over a quota or the cap",
                    ),
                ),
                (
                    "cheaper_model",
                    models.CharField(
                        blank=True,
                        help_text="At the same provider.",
                        max_length=200,
                        verbose_name="cheaper model",
                    ),
                ),
                (
                    "fallback_model",
                    models.CharField(
                        blank=True,
                        help_text="Asked when the first has failed for good.",
                        max_length=200,
                        verbose_name="fallback model",
                    ),
                ),
                (
                    "silence_timeout",
                    models.FloatField(
                        default=15,
                        help_text="Seconds without a word from a model that streams.",
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                        verbose_name="silence timeout",
                    ),
                ),
                (
                    "reply_timeout",
                    models.FloatField(
                        default=120,
                        help_text="Seconds for the whole reply of a model that does not stream.",
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                        verbose_name="reply timeout",
                    ),
                ),
                (
                    "model_cache_seconds",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Reuse the reply to the same user's exact same prompt. Left empty: never.",
                        null=True,
                        verbose_name="model cache seconds",
                    ),
                ),
                (
                    "approval_expiry",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Seconds until an undecided approval is rejected. Left empty: never.",
                        null=True,
                        verbose_name="approval expiry",
                    ),
                ),
            ],
            options={
                "verbose_name": "agent",
                "verbose_name_plural": "agents",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                ("place", models.CharField(max_length=32)),
                (
                    "position",
                    models.PositiveIntegerField(
                        help_text="Among the questions of its place, or the model calls that ran there alone.",
                        null=True,
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("model", "Model"),
                            ("tool", "Tool"),
                            ("node", "Node"),
                            ("question", "Question"),
                        ],
                        max_length=10,
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("node", models.CharField(blank=True, max_length=200)),
                (
                    "member",
                    models.CharField(blank=True, help_text="The team's member that made it.", max_length=200),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("new", "New"),
                            ("asked", "Asked"),
                            ("approved", "Approved"),
                            ("started", "Started"),
                            ("suspended", "Suspended"),
                            ("in_doubt", "In Doubt"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("refused", "Refused"),
                            ("answered", "Answered"),
                        ],
                        default="new",
                        max_length=10,
                    ),
                ),
                ("args", models.JSONField(null=True)),
                ("edited_args", models.JSONField(null=True)),
                (
                    "digest",
                    models.CharField(
                        blank=True, help_text="Of the name and original arguments.", max_length=32
                    ),
                ),
                (
                    "tool_call_id",
                    models.CharField(blank=True, help_text="The model's id for a tool call.", max_length=200),
                ),
                (
                    "prompt",
                    models.JSONField(default=list, help_text="[first, last] ranges of message numbers."),
                ),
                (
                    "risk",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("read", "Read"),
                            ("write", "Write"),
                            ("risky", "Risky"),
                            ("forbidden", "Forbidden"),
                        ],
                        max_length=10,
                    ),
                ),
                ("repeatable", models.BooleanField(default=True, help_text="May be made again unasked.")),
                ("approved", models.BooleanField(default=False)),
                (
                    "container",
                    models.BooleanField(default=False, help_text="It ran a graph, or asked a question."),
                ),
                (
                    "acted",
                    models.BooleanField(default=False, help_text="An action was called from inside it."),
                ),
                (
                    "inexact",
                    models.BooleanField(
                        default=False, help_text="Its result or error could not be kept whole."
                    ),
                ),
                (
                    "superstep",
                    models.CharField(
                        blank=True, help_text="Shared by branches that run together.", max_length=12
                    ),
                ),
                (
                    "result",
                    models.BinaryField(
                        help_text="The exact result, in the checkpoint serializer's form.", null=True
                    ),
                ),
                ("error_type", models.CharField(blank=True, max_length=300)),
                ("message", models.TextField(blank=True)),
                (
                    "value",
                    models.JSONField(help_text="A person's answer, or a result as it is shown.", null=True),
                ),
                (
                    "warning",
                    models.TextField(blank=True, help_text="What the model is told after the result."),
                ),
                ("input_tokens", models.PositiveBigIntegerField(default=0)),
                ("output_tokens", models.PositiveBigIntegerField(default=0)),
                ("reserved_tokens", models.PositiveBigIntegerField(default=0)),
                (
                    "cost",
                    models.DecimalField(
                        decimal_places=8, help_text="US dollars, if known.", max_digits=16, null=True
                    ),
                ),
                ("reserved_cost", models.DecimalField(decimal_places=8, default=0, max_digits=16)),
                (
                    "cache_key",
                    models.CharField(
                        blank=True, help_text="Set if later calls may reuse the result.", max_length=32
                    ),
                ),
                ("tries", models.PositiveIntegerField(default=0)),
                (
                    "errors",
                    models.PositiveIntegerField(default=0, help_text="Tries that the provider failed."),
                ),
                (
                    "first_model_tries",
                    models.PositiveIntegerField(
                        default=0, help_text="Set once the fallback model takes over."
                    ),
                ),
                ("worker", models.CharField(blank=True, max_length=200)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("url", models.TextField(verbose_name="address")),
                (
                    "service",
                    models.CharField(blank=True, editable=False, max_length=100, verbose_name="service"),
                ),
                ("approvals", models.BooleanField(default=True, verbose_name="new approvals")),
                ("escalations", models.BooleanField(default=True, verbose_name="escalations")),
                ("in_doubt", models.BooleanField(default=True, verbose_name="actions in doubt")),
                ("failures", models.BooleanField(default=True, verbose_name="failed tasks")),
                ("levels", models.BooleanField(default=True, verbose_name="level changes")),
                (
                    "agents_may_send",
                    models.BooleanField(
                        default=False,
                        help_text="With the tool send_message.",
                        verbose_name="agents may send to it",
                    ),
                ),
            ],
            options={
                "verbose_name": "channel",
                "verbose_name_plural": "channels",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Database",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("url", models.TextField(blank=True)),
                ("file", models.TextField(blank=True, editable=False)),
                ("tables", models.JSONField(default=list)),
                (
                    "max_rows",
                    models.PositiveIntegerField(
                        default=100,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="most rows",
                    ),
                ),
                (
                    "seconds",
                    models.PositiveIntegerField(
                        default=5,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(20),
                        ],
                        verbose_name="time limit, in seconds",
                    ),
                ),
            ],
            options={
                "verbose_name": "database",
                "verbose_name_plural": "databases",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="McpServer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True)),
                (
                    "where",
                    models.CharField(
                        help_text="Its command or host, without what may be secret.", max_length=500
                    ),
                ),
                ("connection", models.TextField(help_text="A `ServerConfig` as JSON, encrypted.")),
                (
                    "applied",
                    models.BooleanField(
                        default=False, help_text="Set by `apply`, so it may name code and variables."
                    ),
                ),
                (
                    "listing",
                    models.JSONField(help_text="{tools, resources, prompts}, as last seen.", null=True),
                ),
                ("listing_digest", models.CharField(blank=True, max_length=32)),
            ],
            options={
                "verbose_name": "MCP server",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Order",
            fields=[
                (
                    "number",
                    models.PositiveIntegerField(primary_key=True, serialize=False, verbose_name="number"),
                ),
                ("item", models.CharField(max_length=200, verbose_name="item")),
                ("total", models.DecimalField(decimal_places=2, max_digits=10, verbose_name="total")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("paid", "Paid"),
                            ("shipped", "Shipped"),
                            ("delivered", "Delivered"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("placed_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "verbose_name": "order",
                "verbose_name_plural": "orders",
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Price",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("model", models.CharField(max_length=200, unique=True, verbose_name="model")),
                (
                    "input",
                    models.DecimalField(
                        decimal_places=6,
                        help_text="US dollars per million tokens.",
                        max_digits=12,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                        verbose_name="input",
                    ),
                ),
                (
                    "output",
                    models.DecimalField(
                        decimal_places=6,
                        help_text="US dollars per million tokens.",
                        max_digits=12,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                        verbose_name="output",
                    ),
                ),
            ],
            options={
                "verbose_name": "price",
                "verbose_name_plural": "prices",
                "ordering": ["model"],
            },
        ),
        migrations.CreateModel(
            name="Prompt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True, verbose_name="name")),
                ("role", models.TextField(blank=True, verbose_name="role and goal")),
                ("boundaries", models.TextField(blank=True, verbose_name="boundaries")),
                ("input", models.TextField(blank=True, verbose_name="input")),
                ("output", models.TextField(blank=True, verbose_name="output format")),
                ("self_check", models.TextField(blank=True, verbose_name="self-check")),
            ],
            options={
                "verbose_name": "prompt",
                "verbose_name_plural": "prompts",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                (
                    "base_url",
                    models.CharField(
                        blank=True,
                        help_text="The provider “default” may leave it to OPENAI_BASE_URL.",
                        max_length=500,
                        verbose_name="base URL",
                    ),
                ),
                ("api_key", models.TextField(blank=True, verbose_name="API key")),
                ("model_names", models.JSONField(blank=True, default=list, verbose_name="models")),
                (
                    "requests_per_minute",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Across all workers. Left empty: no limit.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="requests per minute",
                    ),
                ),
                (
                    "tokens_per_minute",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Across all workers. Left empty: no limit.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="tokens per minute",
                    ),
                ),
                (
                    "concurrent_calls",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Across all workers. Left empty: no limit.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="concurrent calls",
                    ),
                ),
                ("requests_until", models.FloatField(default=0, editable=False)),
                ("tokens_until", models.FloatField(default=0, editable=False)),
            ],
            options={
                "verbose_name": "provider",
                "verbose_name_plural": "providers",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Retention",
            fields=[
                (
                    "id",
                    models.PositiveSmallIntegerField(
                        default=1, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "payloads_days",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Requests, prompts, arguments, results and answers. Steps, times and costs stay.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="payloads",
                    ),
                ),
                (
                    "events_days",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="A task's steps. Its request, answer and calls stay.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="events",
                    ),
                ),
                (
                    "checkpoints_days",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="The graph's state, which holds the conversation too. The thread is then closed.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="checkpoints",
                    ),
                ),
                (
                    "tasks_days",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="All of the above, and the task itself. The dashboard's figures stay.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="whole tasks",
                    ),
                ),
                ("progress", models.JSONField(blank=True, default=dict, editable=False)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
            ],
            options={
                "verbose_name": "retention",
                "verbose_name_plural": "retention",
            },
        ),
        migrations.CreateModel(
            name="TallyMark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event", models.BigIntegerField(default=0, help_text="The highest id that was read.")),
                (
                    "gaps",
                    models.JSONField(
                        default=list, help_text="[first, last, when noticed] of lower ids not yet seen."
                    ),
                ),
                (
                    "at",
                    models.DateTimeField(default=datetime.datetime(1970, 1, 1, 0, 0, tzinfo=datetime.UTC)),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WebAccess",
            fields=[
                (
                    "id",
                    models.PositiveSmallIntegerField(
                        default=1, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "search_url",
                    models.CharField(
                        blank=True,
                        help_text="Such as http://searxng:8080. Its settings must allow the format json.",
                        max_length=500,
                        verbose_name="SearXNG address",
                    ),
                ),
                ("domains", models.JSONField(blank=True, default=list)),
                ("private_networks", models.JSONField(blank=True, default=list)),
                (
                    "page_kilobytes",
                    models.PositiveIntegerField(
                        default=2000,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                        verbose_name="largest page, in kB",
                    ),
                ),
            ],
            options={
                "verbose_name": "web access",
                "verbose_name_plural": "web access",
            },
        ),
        migrations.CreateModel(
            name="WebhookHost",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("origin", models.CharField(max_length=300, unique=True, verbose_name="host")),
                ("secret", models.TextField(verbose_name="signing secret")),
            ],
            options={
                "verbose_name": "webhook host",
                "verbose_name_plural": "webhook hosts",
                "ordering": ["origin"],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True)),
                ("concurrency", models.PositiveIntegerField()),
                (
                    "queues",
                    models.JSONField(default=list, help_text="Those that it is dedicated to. Empty: all."),
                ),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("heartbeat_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "draining",
                    models.BooleanField(default=False, help_text="Finishing its calls, and taking no tasks."),
                ),
                ("stopped", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["-started_at"],
            },
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100)),
                (
                    "prefix",
                    models.CharField(help_text="The token's first characters, to tell it by.", max_length=12),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_used_at", models.DateTimeField(blank=True, null=True)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="api_tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "API token",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("actor", models.CharField(max_length=150, verbose_name="actor")),
                ("action", models.CharField(max_length=40, verbose_name="action")),
                ("subject_type", models.CharField(max_length=40)),
                ("subject_id", models.CharField(max_length=40)),
                ("subject", models.CharField(max_length=300)),
                ("data", models.JSONField(default=dict)),
            ],
            options={
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit log",
                "ordering": ["-id"],
                "indexes": [models.Index(fields=["action", "at"], name="console_aud_action_4f624f_idx")],
            },
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("action", "Action"),
                            ("question", "Question"),
                            ("in_doubt", "In doubt"),
                            ("budget", "Budget"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "shape",
                    models.CharField(
                        choices=[
                            ("gate", "Gate"),
                            ("value", "Value"),
                            ("breakpoint", "Breakpoint"),
                            ("batched", "Batched"),
                            ("per_call", "Per Call"),
                            ("inbox", "Inbox"),
                            ("elicit", "Elicitation"),
                            ("budget", "Budget"),
                            ("hand_over", "Hand Over"),
                            ("give_up", "Give Up"),
                        ],
                        default="gate",
                        max_length=10,
                    ),
                ),
                ("tool", models.CharField(blank=True, max_length=200)),
                (
                    "args",
                    models.JSONField(
                        help_text="A call's arguments, or the value that the graph asks with.", null=True
                    ),
                ),
                (
                    "schema",
                    models.JSONField(
                        default=dict, help_text="What edited arguments, or an answer, must fit."
                    ),
                ),
                (
                    "description",
                    models.TextField(blank=True, help_text="What the tool or the graph says about it."),
                ),
                ("reason", models.TextField(help_text="Why a person is asked.")),
                (
                    "decisions",
                    models.JSONField(default=list, help_text="The decisions that this card takes."),
                ),
                (
                    "needed",
                    models.PositiveSmallIntegerField(default=1, help_text="How many people must approve."),
                ),
                (
                    "groups",
                    models.JSONField(
                        default=list, help_text="Whose members may approve. Empty: any operator."
                    ),
                ),
                (
                    "barred",
                    models.JSONField(default=list, help_text="The requesters, if they may not approve."),
                ),
                ("escalate_to", models.CharField(blank=True, max_length=150)),
                ("escalates_at", models.DateTimeField(blank=True, help_text="Null once it has.", null=True)),
                ("votes", models.JSONField(default=list, help_text="Who has approved these arguments.")),
                (
                    "revision",
                    models.PositiveIntegerField(
                        default=0, help_text="Rises with each edit that needs more votes."
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("edited", "Edited"),
                            ("rejected", "Rejected"),
                            ("responded", "Responded"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("edited_args", models.JSONField(null=True)),
                ("message", models.TextField(blank=True)),
                ("value", models.JSONField(null=True)),
                ("decided_by", models.CharField(blank=True, max_length=150)),
                (
                    "covers",
                    models.CharField(
                        blank=True,
                        help_text="The graph asked about a call itself: its digest, until the call passes the gate.",
                        max_length=32,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("decided_at", models.DateTimeField(blank=True, null=True)),
                (
                    "call",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="approvals",
                        to="console.call",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="CaseSet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("size", models.PositiveIntegerField(default=0)),
                (
                    "revision",
                    models.PositiveIntegerField(default=0, help_text="Rises with each change of its cases."),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sets",
                        to="console.agent",
                    ),
                ),
            ],
            options={
                "verbose_name": "evaluation set",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Case",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("input", models.JSONField(help_text="As the graph takes it.")),
                ("history", models.JSONField(default=list, help_text="The messages before the input's own.")),
                ("checks", models.JSONField(default=dict)),
                ("model_labelled", models.BooleanField(default=False, help_text="A model wrote its checks.")),
                ("digest", models.CharField(max_length=32)),
                ("author", models.CharField(max_length=150)),
                (
                    "set",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cases",
                        to="console.caseset",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="DegradationRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "metric",
                    models.CharField(
                        choices=[
                            ("provider_errors", "Provider errors (percent of model requests)"),
                            ("task_failures", "Task failures (percent of ended tasks)"),
                            ("rejections", "Rejections (percent of decided actions)"),
                            ("hourly_spend", "Spend in the last hour (US dollars)"),
                        ],
                        max_length=20,
                        verbose_name="metric",
                    ),
                ),
                (
                    "threshold",
                    models.FloatField(
                        help_text="The level drops above this.",
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="threshold",
                    ),
                ),
                (
                    "window_minutes",
                    models.PositiveIntegerField(
                        default=10,
                        help_text="For the rates.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1440),
                        ],
                        verbose_name="window minutes",
                    ),
                ),
                (
                    "min_samples",
                    models.PositiveIntegerField(
                        default=10,
                        help_text="A rate of fewer is not judged.",
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="fewest samples",
                    ),
                ),
                (
                    "drop_to",
                    models.CharField(
                        choices=[("L1", "L1 off"), ("L2", "L2 supervised")],
                        default="L2",
                        max_length=2,
                        verbose_name="drop to",
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        blank=True,
                        help_text="Left empty: measures all agents together, and lowers the global level.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="degradation_rules",
                        to="console.agent",
                        verbose_name="agent",
                    ),
                ),
            ],
            options={
                "verbose_name": "degradation rule",
                "verbose_name_plural": "degradation rules",
                "ordering": ["agent", "metric", "threshold"],
            },
        ),
        migrations.CreateModel(
            name="Erasure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asked_by", models.CharField(max_length=150)),
                ("tasks", models.PositiveIntegerField(default=0, help_text="Deleted so far.")),
                ("waits_for", models.TextField(blank=True)),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="erasure",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Evaluation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision", models.PositiveIntegerField(help_text="The set's, at the start.")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="running",
                        max_length=10,
                    ),
                ),
                ("total", models.PositiveIntegerField(help_text="Attempts: one for each case and version.")),
                ("done", models.PositiveIntegerField(default=0)),
                ("figures", models.JSONField(default=dict, help_text="Of each side, once it has finished.")),
                ("faults", models.JSONField(default=list, help_text="What blocks promotion, as sentences.")),
                ("started_by", models.CharField(max_length=150)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "set",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="evaluations",
                        to="console.caseset",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("issuer", models.TextField()),
                ("subject", models.TextField()),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identity",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LevelChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "level",
                    models.CharField(
                        choices=[("L1", "L1 off"), ("L2", "L2 supervised"), ("L3", "L3 automatic")],
                        max_length=2,
                    ),
                ),
                (
                    "previous",
                    models.CharField(
                        choices=[("L1", "L1 off"), ("L2", "L2 supervised"), ("L3", "L3 automatic")],
                        max_length=2,
                    ),
                ),
                ("reason", models.TextField(verbose_name="reason")),
                ("by", models.CharField(max_length=150, verbose_name="by")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="level_changes",
                        to="console.agent",
                    ),
                ),
            ],
            options={
                "verbose_name": "level change",
                "verbose_name_plural": "level changes",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="McpProbe",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("worker", models.CharField(max_length=200)),
                ("at", models.DateTimeField()),
                ("error", models.TextField(blank=True)),
                (
                    "connections",
                    models.PositiveIntegerField(
                        help_text="How many it has made. More than one were rebuilt."
                    ),
                ),
                (
                    "server",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="probes",
                        to="console.mcpserver",
                    ),
                ),
            ],
            options={
                "ordering": ["worker"],
            },
        ),
        migrations.CreateModel(
            name="OrderNote",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(verbose_name="text")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notes",
                        to="console.order",
                        verbose_name="order",
                    ),
                ),
            ],
            options={
                "verbose_name": "order note",
                "verbose_name_plural": "order notes",
                "ordering": ["-id"],
            },
        ),
        migrations.AddField(
            model_name="call",
            name="provider",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="console.provider",
            ),
        ),
        migrations.CreateModel(
            name="AgentKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("api_key", models.TextField(verbose_name="API key")),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="keys",
                        to="console.agent",
                        verbose_name="agent",
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agent_keys",
                        to="console.provider",
                        verbose_name="provider",
                    ),
                ),
            ],
            options={
                "verbose_name": "agent key",
                "verbose_name_plural": "agent keys",
            },
        ),
        migrations.AddField(
            model_name="agent",
            name="fallback_provider",
            field=models.ForeignKey(
                blank=True,
                help_text="Left empty: the same one.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="console.provider",
                verbose_name="fallback provider",
            ),
        ),
        migrations.CreateModel(
            name="Quota",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "daily_tasks",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="tasks a day",
                    ),
                ),
                (
                    "daily_tokens",
                    models.PositiveBigIntegerField(blank=True, null=True, verbose_name="tokens a day"),
                ),
                (
                    "daily_cost",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=14,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                        verbose_name="US dollars a day",
                    ),
                ),
                (
                    "submissions_per_minute",
                    models.PositiveIntegerField(
                        default=600,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="submissions per minute",
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(
                        blank=True,
                        help_text="Left empty: everyone who has no quota of their own.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="quota",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "quota",
                "verbose_name_plural": "quotas",
                "ordering": ["user__username"],
            },
        ),
        migrations.CreateModel(
            name="Recording",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                ("kind", models.CharField(max_length=10)),
                ("name", models.CharField(max_length=200)),
                ("digest", models.CharField(blank=True, max_length=32)),
                ("tool_call_id", models.CharField(blank=True, max_length=200)),
                ("container", models.BooleanField(default=False)),
                ("status", models.CharField(max_length=10)),
                ("result", models.BinaryField(null=True)),
                ("value", models.JSONField(null=True)),
                ("message", models.TextField(blank=True)),
                ("error_type", models.CharField(blank=True, max_length=300)),
                ("edited_args", models.JSONField(null=True)),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="recordings",
                        to="console.case",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="RedactionRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("field", "The value of a named field"),
                            ("pattern", "Text that matches a pattern"),
                        ],
                        default="field",
                        max_length=10,
                        verbose_name="hide",
                    ),
                ),
                (
                    "text",
                    models.CharField(
                        help_text="A name such as date_of_birth, or a regular expression such as EMP-\\d{6}.",
                        max_length=300,
                        verbose_name="name or pattern",
                    ),
                ),
            ],
            options={
                "verbose_name": "redaction rule",
                "verbose_name_plural": "redaction rules",
                "ordering": ["kind", "text"],
                "constraints": [models.UniqueConstraint(fields=("kind", "text"), name="each_redaction_once")],
            },
        ),
        migrations.CreateModel(
            name="Refund",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("amount", models.DecimalField(decimal_places=2, max_digits=10, verbose_name="amount")),
                ("reason", models.TextField(verbose_name="reason")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="refunds",
                        to="console.order",
                        verbose_name="order",
                    ),
                ),
            ],
            options={
                "verbose_name": "refund",
                "verbose_name_plural": "refunds",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Rollout",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(choices=[("shadow", "Shadow"), ("canary", "Canary")], max_length=10),
                ),
                ("percent", models.PositiveSmallIntegerField()),
                (
                    "per",
                    models.CharField(
                        choices=[("thread", "Thread"), ("user", "User")],
                        default="thread",
                        help_text="What a canary keeps on one side.",
                        max_length=10,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("stopped", "Stopped"),
                            ("rolled_back", "Rolled back automatically"),
                            ("promoted", "Promoted"),
                            ("superseded", "Superseded"),
                        ],
                        default="running",
                        max_length=12,
                    ),
                ),
                ("reason", models.TextField(blank=True, help_text="Why it ended.")),
                ("figures", models.JSONField(default=dict, help_text="A canary's, as of the last look.")),
                ("started_by", models.CharField(max_length=150)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("looked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rollouts",
                        to="console.agent",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.AddField(
            model_name="agent",
            name="canary",
            field=models.ForeignKey(
                blank=True,
                help_text="The one that is running. It is here so that a submission need not look for one.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="console.rollout",
            ),
        ),
        migrations.CreateModel(
            name="StoreWriter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("prefix", models.TextField()),
                ("key", models.TextField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "span",
                    models.PositiveIntegerField(
                        choices=[(60, "Minute"), (3600, "Hour"), (86400, "Day"), (0, "Ever")]
                    ),
                ),
                (
                    "audience",
                    models.PositiveBigIntegerField(
                        help_text="The user whose own work it counts, or 0 for all work."
                    ),
                ),
                (
                    "facet",
                    models.CharField(
                        choices=[
                            ("total", "Total"),
                            ("agent", "Agent"),
                            ("model", "Model"),
                            ("user", "User"),
                        ],
                        max_length=10,
                    ),
                ),
                ("start", models.DateTimeField()),
                ("name", models.CharField(blank=True, max_length=200)),
                ("succeeded", models.PositiveBigIntegerField(default=0)),
                ("failed", models.PositiveBigIntegerField(default=0)),
                ("cancelled", models.PositiveBigIntegerField(default=0)),
                ("by_people", models.PositiveBigIntegerField(default=0)),
                (
                    "seconds",
                    models.FloatField(
                        default=0, help_text="From submission to end, of `succeeded` and `failed`."
                    ),
                ),
                ("latencies", models.JSONField(default=dict)),
                ("model_calls", models.PositiveBigIntegerField(default=0)),
                ("input_tokens", models.PositiveBigIntegerField(default=0)),
                ("output_tokens", models.PositiveBigIntegerField(default=0)),
                ("known_cost", models.DecimalField(decimal_places=8, default=0, max_digits=20)),
                ("unpriced_calls", models.PositiveBigIntegerField(default=0)),
                ("decisions", models.PositiveBigIntegerField(default=0)),
                ("decision_times", models.JSONField(default=dict)),
                (
                    "queued",
                    models.PositiveIntegerField(default=0, help_text="The most that were seen at once."),
                ),
                (
                    "running",
                    models.PositiveIntegerField(default=0, help_text="The most that were seen at once."),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("span", "audience", "facet", "start", "name"), name="one_tally_per_period"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("number", models.PositiveIntegerField(help_text="1 for the first task of its thread.")),
                (
                    "mode",
                    models.CharField(
                        choices=[("live", "Live"), ("shadow", "Shadow"), ("replay", "Replay")],
                        default="live",
                        max_length=10,
                    ),
                ),
                (
                    "graph",
                    models.CharField(
                        blank=True,
                        help_text="One of the console's own, which runs in place of the agent's.",
                        max_length=20,
                    ),
                ),
                (
                    "background",
                    models.BooleanField(
                        default=False,
                        help_text="Nobody waits for it: it runs behind live traffic, and uses no quota.",
                    ),
                ),
                ("input", models.JSONField()),
                ("title", models.CharField(help_text="The start of the request, for lists.", max_length=200)),
                ("idempotency_key", models.CharField(blank=True, max_length=255)),
                ("request_digest", models.CharField(blank=True, max_length=32)),
                (
                    "webhook",
                    models.TextField(blank=True, help_text="Where its changes of status are posted."),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("held", "Held"),
                            ("manual", "Manual"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                (
                    "stop_reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("level_off", "Level L1"),
                            ("paused", "Paused"),
                            ("handed_over", "Handed over"),
                            ("cancelled", "Cancelled"),
                            ("rejected", "Rejected"),
                            ("budget_exceeded", "Budget exceeded"),
                            ("step_limit", "Step limit"),
                            ("loop_detected", "Loop detected"),
                            ("timeout", "Time-out"),
                            ("provider_error", "Provider error"),
                            ("rate_limited", "Rate limit"),
                            ("quota_exceeded", "Cool-down"),
                            ("gave_up", "Gave up"),
                            ("replay_diverged", "Replay diverged"),
                            ("agent_changed", "Agent changed"),
                            ("worker_lost", "Worker lost"),
                            ("error", "Error"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "stop_detail",
                    models.TextField(blank=True, help_text="The stop reason as a sentence for people."),
                ),
                (
                    "node",
                    models.CharField(blank=True, help_text="The node that started last.", max_length=200),
                ),
                ("output", models.JSONField(blank=True, null=True)),
                ("answer", models.TextField(blank=True)),
                (
                    "answered_by",
                    models.CharField(blank=True, help_text="Set if a person did the task.", max_length=150),
                ),
                (
                    "nodes",
                    models.JSONField(default=list, help_text="The graph's nodes when the task first ran."),
                ),
                (
                    "checkpoint",
                    models.CharField(
                        blank=True, help_text="The one that the task started from.", max_length=40
                    ),
                ),
                (
                    "counters",
                    models.JSONField(
                        default=dict, help_text="Counts that the graph keeps out of its checkpoints."
                    ),
                ),
                (
                    "origin_seq",
                    models.PositiveIntegerField(
                        blank=True, help_text="The event that a fork starts at.", null=True
                    ),
                ),
                (
                    "state_edit",
                    models.JSONField(blank=True, help_text="A fork's update to the state.", null=True),
                ),
                (
                    "edit_as_node",
                    models.CharField(
                        blank=True, help_text="Whose edges follow from the edit.", max_length=200
                    ),
                ),
                ("steps", models.PositiveIntegerField(default=0)),
                ("model_calls", models.PositiveIntegerField(default=0)),
                ("tool_calls", models.PositiveIntegerField(default=0)),
                ("input_tokens", models.PositiveBigIntegerField(default=0)),
                ("output_tokens", models.PositiveBigIntegerField(default=0)),
                (
                    "reserved_tokens",
                    models.PositiveBigIntegerField(default=0, help_text="By calls in flight, or lost."),
                ),
                (
                    "cost",
                    models.DecimalField(
                        decimal_places=8,
                        default=0,
                        help_text="US dollars; null if unknown.",
                        max_digits=16,
                        null=True,
                    ),
                ),
                (
                    "known_cost",
                    models.DecimalField(
                        decimal_places=8, default=0, help_text="What has a price.", max_digits=16
                    ),
                ),
                ("reserved_cost", models.DecimalField(decimal_places=8, default=0, max_digits=16)),
                ("running_seconds", models.FloatField(default=0)),
                (
                    "allowances",
                    models.PositiveIntegerField(default=1, help_text="How many times its budget it may use."),
                ),
                (
                    "economy",
                    models.BooleanField(
                        default=False, help_text="It started over quota, on the cheaper model."
                    ),
                ),
                (
                    "loop_floor",
                    models.BigIntegerField(default=0, help_text="The loop guard looks only at later calls."),
                ),
                ("last_seq", models.PositiveIntegerField(default=0)),
                ("turn", models.BigIntegerField(default=0, help_text="Workers take the lowest turn first.")),
                (
                    "not_before",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="When a queued task became or is due."
                    ),
                ),
                ("fence", models.PositiveIntegerField(default=0)),
                ("lease_until", models.DateTimeField(blank=True, null=True)),
                ("worker", models.CharField(blank=True, max_length=200)),
                (
                    "lost_leases",
                    models.PositiveSmallIntegerField(default=0, help_text="In a row, without progress."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to="console.agent",
                    ),
                ),
                (
                    "origin",
                    models.ForeignKey(
                        blank=True,
                        help_text="What it runs again.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="reruns",
                        to="console.task",
                    ),
                ),
                (
                    "requester",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                (
                    "input",
                    models.TextField(
                        help_text="A message, or the graph's input as a JSON object.",
                        max_length=100000,
                        verbose_name="request",
                    ),
                ),
                (
                    "cron",
                    models.CharField(
                        help_text="Minute, hour, day, month and weekday. 30 9 * * 1-5 is 09:30 from Monday to Friday.",
                        max_length=200,
                        verbose_name="cron",
                    ),
                ),
                ("time_zone", models.CharField(default="UTC", max_length=60, verbose_name="time zone")),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "late_minutes",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="After downtime it runs once, unless it is later than this. Left empty: however late.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(525600),
                        ],
                        verbose_name="latest start, in minutes",
                    ),
                ),
                (
                    "skip_if_busy",
                    models.BooleanField(default=False, verbose_name="skip while the last task is unfinished"),
                ),
                (
                    "same_thread",
                    models.BooleanField(default=False, verbose_name="continue the last task's thread"),
                ),
                ("next_at", models.DateTimeField(db_index=True, editable=False, null=True)),
                ("last_at", models.DateTimeField(editable=False, null=True)),
                ("last_problem", models.TextField(blank=True, editable=False)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="schedules",
                        to="console.agent",
                        verbose_name="agent",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        help_text="The tasks are theirs, and count towards their quota.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="schedules",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="requester",
                    ),
                ),
                (
                    "last_task",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="console.task",
                    ),
                ),
            ],
            options={
                "verbose_name": "schedule",
                "verbose_name_plural": "schedules",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Mirror",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("compared", models.BooleanField(default=False)),
                ("outcome_differs", models.BooleanField(default=False)),
                ("actions_differ", models.BooleanField(default=False)),
                ("answer_differs", models.BooleanField(default=False)),
                (
                    "rollout",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mirrors",
                        to="console.rollout",
                    ),
                ),
                (
                    "live",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="console.task"
                    ),
                ),
                (
                    "shadow",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="console.task"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                (
                    "embedder",
                    models.CharField(help_text="Only vectors of one model can be compared.", max_length=200),
                ),
                ("vector", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to="console.agent",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="console.task",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seq", models.PositiveIntegerField()),
                ("kind", models.CharField(max_length=40)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("data", models.JSONField(default=dict)),
                (
                    "task",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="console.task",
                    ),
                ),
            ],
            options={
                "ordering": ["seq"],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uid", models.UUIDField(default=uuid.uuid4, editable=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[("channel", "Channel"), ("webhook", "Webhook")],
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                ("receiver", models.CharField(max_length=300, verbose_name="receiver")),
                ("event", models.CharField(max_length=40, verbose_name="event")),
                ("payload", models.JSONField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                            ("dropped", "No longer needed"),
                        ],
                        default="pending",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("tries", models.PositiveSmallIntegerField(default=0, verbose_name="tries")),
                ("attempts", models.JSONField(default=list)),
                ("next_at", models.DateTimeField(default=django.utils.timezone.now, null=True)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "approval",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="console.approval",
                    ),
                ),
                (
                    "channel",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="deliveries",
                        to="console.channel",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="console.task",
                    ),
                ),
            ],
            options={
                "verbose_name": "delivery",
                "verbose_name_plural": "deliveries",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Child",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("place", models.CharField(max_length=32)),
                ("name", models.CharField(max_length=32)),
                ("digest", models.CharField(help_text="Of its input.", max_length=32)),
                ("number", models.PositiveIntegerField()),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="children",
                        to="console.task",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="case",
            name="source",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="cases",
                to="console.task",
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="task",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="calls",
                to="console.task",
            ),
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(help_text="Shared by a case's two attempts.")),
                ("is_candidate", models.BooleanField()),
                ("name", models.CharField(max_length=200)),
                ("checks", models.JSONField()),
                ("model_labelled", models.BooleanField(default=False)),
                ("passed", models.BooleanField(help_text="Null until it is graded.", null=True)),
                (
                    "marks",
                    models.JSONField(
                        default=dict, help_text="For each rate that it counts in, whether it passed."
                    ),
                ),
                ("faults", models.JSONField(default=list)),
                (
                    "score",
                    models.PositiveSmallIntegerField(
                        help_text="The judge's, from 1 to 5. Model-labelled.", null=True
                    ),
                ),
                (
                    "unanswered",
                    models.BooleanField(default=False, help_text="A provider or a worker failed it."),
                ),
                ("cost", models.FloatField(null=True)),
                ("tokens", models.PositiveBigIntegerField(default=0)),
                ("seconds", models.FloatField(default=0)),
                (
                    "case",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="attempts",
                        to="console.case",
                    ),
                ),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attempts",
                        to="console.evaluation",
                    ),
                ),
                (
                    "judge",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="console.task",
                    ),
                ),
                (
                    "task",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="console.task",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="approval",
            name="task",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="approvals", to="console.task"
            ),
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="threads",
                        to="console.agent",
                    ),
                ),
                (
                    "requester",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="threads",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="task",
            name="thread",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="tasks",
                to="console.thread",
            ),
        ),
        migrations.CreateModel(
            name="Pruning",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "part",
                    models.CharField(
                        choices=[
                            ("payloads", "payloads"),
                            ("events", "events"),
                            ("checkpoints", "checkpoints"),
                            ("tasks", "whole tasks"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "through",
                    models.PositiveIntegerField(help_text="The number of the last task that lost it."),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="prunings",
                        to="console.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("digest", models.CharField(max_length=32)),
                ("data", models.JSONField(help_text="{role, content, tool_calls?, tool_call_id?, name?}")),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="console.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ToolRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("tool", "Tool"), ("node", "Node")], default="tool", max_length=4
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("description", models.TextField(blank=True, verbose_name="description")),
                ("schema", models.JSONField(blank=True, default=dict)),
                (
                    "risk",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("read", "Read"),
                            ("write", "Write"),
                            ("risky", "Risky"),
                            ("forbidden", "Forbidden"),
                        ],
                        help_text="Left unclassed, a tool counts as risky, and a node runs freely.",
                        max_length=10,
                        verbose_name="risk",
                    ),
                ),
                (
                    "timeout",
                    models.FloatField(
                        blank=True,
                        help_text="Seconds. Left empty: 30 for a tool, and no limit for a node.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                        verbose_name="timeout",
                    ),
                ),
                (
                    "idempotent",
                    models.BooleanField(
                        default=False,
                        help_text="Doing it twice is harmless, so after a crash it is repeated unasked.",
                        verbose_name="idempotent",
                    ),
                ),
                (
                    "max_calls",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Left empty: no limit.",
                        null=True,
                        verbose_name="calls per task",
                    ),
                ),
                (
                    "polling",
                    models.BooleanField(
                        default=False,
                        help_text="Repeating it is normal, so the loop guard passes over it.",
                        verbose_name="polling",
                    ),
                ),
                (
                    "fallback",
                    models.CharField(
                        blank=True,
                        help_text="For a read: a tool to call with the same arguments if this one fails.",
                        max_length=200,
                        verbose_name="fallback",
                    ),
                ),
                (
                    "cache_seconds",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="For a read: reuse the result of the same arguments. Left empty: never.",
                        null=True,
                        verbose_name="cache seconds",
                    ),
                ),
                (
                    "cache_shared",
                    models.BooleanField(
                        default=False,
                        help_text="Cached results are the same for every user.",
                        verbose_name="cache shared",
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rules", to="console.agent"
                    ),
                ),
            ],
            options={
                "verbose_name": "tool rule",
                "verbose_name_plural": "tool rules",
                "ordering": ["agent", "-kind", "name"],
            },
        ),
        migrations.CreateModel(
            name="ArgumentRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField(default=0)),
                (
                    "when",
                    models.CharField(
                        blank=True, help_text="Such as amount <= 50. Left empty: every call.", max_length=1000
                    ),
                ),
                (
                    "effect",
                    models.CharField(
                        choices=[
                            ("run", "Runs at L3 without asking"),
                            ("ask", "Asks"),
                            ("refuse", "Is refused"),
                        ],
                        default="ask",
                        max_length=10,
                    ),
                ),
                (
                    "approvals",
                    models.PositiveSmallIntegerField(
                        default=1,
                        help_text="How many people must approve.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10),
                        ],
                    ),
                ),
                (
                    "not_requester",
                    models.BooleanField(default=False, help_text="Whoever started the task may not approve."),
                ),
                (
                    "expiry",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Seconds until it is rejected. Left empty: as for the agent.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(31622400),
                        ],
                    ),
                ),
                (
                    "escalate_after",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Seconds.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(31622400)],
                    ),
                ),
                (
                    "escalate_to",
                    models.ForeignKey(
                        blank=True,
                        help_text="May then approve too.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        blank=True,
                        help_text="Left empty: any operator.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "tool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="argument_rules",
                        to="console.toolrule",
                    ),
                ),
            ],
            options={
                "ordering": ["tool_id", "position", "id"],
            },
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                (
                    "graph",
                    models.CharField(
                        blank=True, help_text="A loaded graph. Empty for a defined agent.", max_length=200
                    ),
                ),
                (
                    "definition",
                    models.JSONField(
                        default=dict, help_text="A `Definition`, or else the graph's configuration."
                    ),
                ),
                ("author", models.CharField(max_length=150)),
                ("note", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="console.agent",
                    ),
                ),
            ],
            options={
                "ordering": ["-number"],
            },
        ),
        migrations.AddField(
            model_name="task",
            name="version",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="tasks",
                to="console.version",
            ),
        ),
        migrations.CreateModel(
            name="Switch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "previous",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="console.version",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="switches",
                        to="console.version",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.AddField(
            model_name="rollout",
            name="baseline",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="console.version"
            ),
        ),
        migrations.AddField(
            model_name="rollout",
            name="candidate",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="rollouts", to="console.version"
            ),
        ),
        migrations.AddField(
            model_name="evaluation",
            name="baseline",
            field=models.ForeignKey(
                help_text="Null if the candidate was in service.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="console.version",
            ),
        ),
        migrations.AddField(
            model_name="evaluation",
            name="candidate",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="evaluations", to="console.version"
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="version",
            field=models.ForeignKey(
                blank=True,
                help_text="The one in service.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="console.version",
            ),
        ),
        migrations.AddConstraint(
            model_name="caseset",
            constraint=models.UniqueConstraint(fields=("agent", "name"), name="each_set_once"),
        ),
        migrations.AddConstraint(
            model_name="identity",
            constraint=models.UniqueConstraint(fields=("issuer", "subject"), name="each_identity_once"),
        ),
        migrations.AddIndex(
            model_name="levelchange",
            index=models.Index(fields=["agent", "id"], name="console_lev_agent_i_004d7d_idx"),
        ),
        migrations.AddConstraint(
            model_name="mcpprobe",
            constraint=models.UniqueConstraint(fields=("server", "worker"), name="one_probe_per_worker"),
        ),
        migrations.AddConstraint(
            model_name="agentkey",
            constraint=models.UniqueConstraint(fields=("agent", "provider"), name="one_key_per_agent"),
        ),
        migrations.AddConstraint(
            model_name="quota",
            constraint=models.UniqueConstraint(
                django.db.models.functions.comparison.Coalesce("user", 0, output_field=models.IntegerField()),
                name="one_quota_for_everyone",
                violation_error_message="There is such a quota already.",
            ),
        ),
        migrations.AddConstraint(
            model_name="storewriter",
            constraint=models.UniqueConstraint(fields=("prefix", "key", "user"), name="each_writer_once"),
        ),
        migrations.AddIndex(
            model_name="mirror",
            index=models.Index(
                condition=models.Q(("compared", False)), fields=["rollout"], name="open_mirrors"
            ),
        ),
        migrations.AddConstraint(
            model_name="mirror",
            constraint=models.UniqueConstraint(fields=("rollout", "live"), name="each_task_mirrored_once"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["user", "agent"], name="console_mem_user_id_5765d3_idx"),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("task", "seq"), name="events_in_order"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("status", "pending")), fields=["next_at"], name="deliveries_due"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["status", "id"], name="console_del_status_864ae7_idx"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(fields=["finished_at"], name="console_cal_finishe_98a4fe_idx"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(fields=["name", "id"], name="console_cal_name_5eea60_idx"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("cache_key__gt", "")), fields=["cache_key"], name="call_cache"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("status", "started")), fields=["provider"], name="calls_in_flight"
            ),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(fields=("task", "key"), name="one_row_per_call"),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["status", "id"], name="console_app_status_41ea3e_idx"),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["decided_at"], name="console_app_decided_a34bb8_idx"),
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.UniqueConstraint(
                condition=models.Q(("shape", "gate"), ("status", "pending")),
                fields=("call",),
                name="one_card_per_call",
            ),
        ),
        migrations.AddConstraint(
            model_name="pruning",
            constraint=models.UniqueConstraint(fields=("thread", "part"), name="each_part_pruned_once"),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("thread", "number"), name="messages_in_order"),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("thread", "digest"), name="each_message_once"),
        ),
        migrations.AddConstraint(
            model_name="toolrule",
            constraint=models.UniqueConstraint(fields=("agent", "kind", "name"), name="one_rule_per_tool"),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(fields=("agent", "number"), name="versions_in_order"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["created_at"], name="console_tas_created_7c425c_idx"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["started_at"], name="console_tas_started_7bbdac_idx"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["ended_at"], name="console_tas_ended_a_7e5ccf_idx"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["status", "created_at"], name="console_tas_status_46b610_idx"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["requester", "created_at"], name="console_tas_request_af1a1f_idx"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["agent", "created_at"], name="console_tas_agent_i_75cb55_idx"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("stop_reason__gt", "")),
                fields=["stop_reason", "created_at"],
                name="stopped_tasks",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("mode__gt", "live")), fields=["mode", "created_at"], name="tasks_not_live"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("background", True)), fields=["created_at"], name="background_tasks"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("status", "queued")),
                fields=["background", "turn", "created_at"],
                name="task_queue",
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("thread", "number"), name="tasks_in_order"),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(
                condition=models.Q(("lease_until__isnull", False)),
                fields=("thread",),
                name="one_lease_per_thread",
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("requester", "idempotency_key"),
                name="one_task_per_idempotency_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status", "running"), _negated=True),
                    ("lease_until__isnull", False),
                    _connector="OR",
                ),
                name="running_has_lease",
            ),
        ),
        migrations.AddConstraint(
            model_name="rollout",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "running")),
                fields=("kind", "agent"),
                name="one_rollout_of_a_kind",
            ),
        ),
        migrations.AddIndex(
            model_name="evaluation",
            index=models.Index(
                condition=models.Q(("status", "running")), fields=["id"], name="running_evaluations"
            ),
        ),
    ]
