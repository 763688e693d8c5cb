"""The key `schedules` of the file that `apply` reads."""

from console.config.schema.sections import Count, Name, Removable


class ScheduleConfig(Removable):
    agent: Name = ""
    user: Name = ""
    # Text only: the file's values get their types from their keys, and a graph's keys are not known here.
    input: str = ""
    cron: Name = ""
    time_zone: Name = "UTC"
    enabled: bool = True
    late_minutes: Count | None = None
    skip_if_busy: bool = False
    same_thread: bool = False
