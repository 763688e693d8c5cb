"""Computes when a schedule is due. cronsim handles daylight saving changes as Debian's cron does."""

import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.utils.translation import gettext as _

_SHORTCUTS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


@cache
def zones() -> dict[str, str]:
    """Return the time zones by lower-case name, without "localtime", which may differ between workers."""
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


def parse_zone(text: str) -> str:
    if zone := zones().get(text.strip().lower()):
        return zone
    raise ValueError(
        _("There is no time zone “%(text)s”. Give one such as UTC or Asia/Shanghai.") % {"text": text}
    )


def parse_cron(text: str) -> str:
    fields = unicodedata.normalize("NFKC", _SHORTCUTS.get(text.strip().lower(), text)).split()
    # Programs disagree on what a sixth field means.
    if len(fields) != 5:
        raise ValueError(_("Give five fields: minute, hour, day, month and weekday, as in 30 9 * * 1-5."))
    try:
        next(due_times(cron := " ".join(fields), "UTC", datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(f"{error} in “{text}”.") from error
    except StopIteration as error:
        raise ValueError(_("No day matches this.")) from error
    return cron


def due_times(cron: str, zone: str, after: datetime) -> Iterator[datetime]:
    for local in CronSim(cron, after.astimezone(ZoneInfo(zone))):
        # Compared in UTC: within the hour that is repeated, cronsim can give a time that has passed.
        if (due := local.astimezone(UTC)) > after:
            yield (after := due)


def describe_cron(cron: str) -> str:
    return CronSim(cron, datetime.now(UTC)).explain()
