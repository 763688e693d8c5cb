"""The names of queues, by which workers are dedicated to agents."""

from django.core.validators import RegexValidator

DEFAULT_QUEUE = "default"
DEFAULT_CONCURRENCY = 32  # Of one worker.
check_queue_name = RegexValidator(
    r"\A[a-z0-9][a-z0-9_-]{0,49}\Z", "A queue's name has up to 50 lower-case letters, digits, - and _."
)
