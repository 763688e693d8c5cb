"""The table of levels and risk (docs/reference/levels.md)."""

from enum import StrEnum

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _

from console.protocol.causes import Cause, because


class Level(TextChoices):
    L1 = "L1", _("L1 off")
    L2 = "L2", _("L2 supervised")
    L3 = "L3", _("L3 automatic")


class Risk(TextChoices):
    READ = "read", _("Read")
    WRITE = "write", _("Write")
    RISKY = "risky", _("Risky")
    FORBIDDEN = "forbidden", _("Forbidden")


class Verdict(StrEnum):
    RUN = "run"
    ASK = "ask"
    REFUSE = "refuse"
    HOLD = "hold"


def stricter(overall: str, agent: str) -> Level:
    """Return the level in force. An agent without a level of its own has the empty string."""
    return Level(min(overall, agent or overall))


def verdict(level: Level, risk: Risk) -> Verdict:
    if level == Level.L1:
        return Verdict.HOLD
    if risk == Risk.FORBIDDEN:
        return Verdict.REFUSE
    if risk == Risk.RISKY or (risk == Risk.WRITE and level == Level.L2):
        return Verdict.ASK
    return Verdict.RUN


def approval_cause(name: str, risk: Risk, *, classed: bool) -> Cause:
    if not classed:
        return because("unclassed", tool=name)
    if risk == Risk.RISKY:
        return because("risky", tool=name)
    return because("level_l2") + because("write", tool=name)
