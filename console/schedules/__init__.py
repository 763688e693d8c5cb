"""Tasks that start on a cron schedule (docs/reference/schedules.md)."""
