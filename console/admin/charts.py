"""The dashboard's bar charts, as paths for an SVG that is 100 units square."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from console.models import LevelChange, Tally
from console.queries.dashboard import Figures
from console.templatetags.console import dollars
from console.templatetags.figures import percent, ratio, seconds, total_cost

_BAR_WIDTH = 0.76  # A bar's width, as a fraction of its period's.
_MIN_BAR_HEIGHT = 1.5  # One failure beside a thousand successes must still show.


@dataclass(frozen=True)
class Series:
    label: str
    colour: str
    path: str


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    headline: str
    note: str
    top_label: str  # The label of the y axis's maximum. Empty if there is nothing to draw.
    series: list[Series]
    period_values: list[str]  # Each period's value, formatted.


def build_charts(figures: Figures) -> list[Chart]:
    periods, total = figures.periods, figures.total

    def chart(
        key: str,
        title: str,
        note: str,
        format_period: Callable[[Tally], str],
        format_top: Callable[[Any], str],
        *parts: tuple[str, str, Callable[[Tally], Any]],
        top: float = 0,
    ) -> Chart:
        """Stack the parts in order. Each is a label, a colour and a function for its cumulative height."""
        heights = [
            [float(height_of(period) or 0) for period in periods] for _label, _colour, height_of in parts
        ]
        highest = max(map(max, heights))
        top = top or highest
        series = [
            Series(label, colour, _bars_path(floors, ceilings, top))
            for (label, colour, _height_of), floors, ceilings in zip(
                parts, [[0.0] * len(periods), *heights], heights, strict=False
            )
        ]
        return Chart(
            key,
            title,
            format_period(total),
            note,
            format_top(top) if highest else "",
            series,
            list(map(format_period, periods)),
        )

    def format_count(count: float) -> str:
        return intcomma(round(count))

    def format_percentiles(median: float | None, high: float | None) -> str:
        return f"{seconds(median)} / {seconds(high)}" if median else "–"

    median, high = _("Median"), _("95th percentile")
    percentiles_note = _("median / 95th percentile")
    # An unknown cost could be any amount, so its bar is taller than every known one.
    unknown_height = 1.25 * float(max(period.known_cost for period in periods)) or 1
    unknown = (_("Unknown"), "unknown", lambda period: unknown_height if period.unpriced_calls else 0)
    cost = chart(
        "cost",
        _("Cost"),
        _("Calls without a price: %(count)s") % {"count": format_count(total.unpriced_calls)}
        if total.unpriced_calls
        else "",
        total_cost,
        lambda amount: dollars(float(f"{amount:.3g}")) if total.known_cost else "",
        (_("Known"), "main", lambda period: period.known_cost),
        *([unknown] if total.unpriced_calls else []),
    )
    return [
        chart(
            "queue",
            _("Queue depth"),
            _("at most"),
            lambda period: format_count(period.queued),
            format_count,
            (_("Queued"), "main", lambda period: period.queued),
        ),
        chart(
            "running",
            _("Running tasks"),
            _("at most"),
            lambda period: format_count(period.running),
            format_count,
            (_("Running"), "main", lambda period: period.running),
        ),
        chart(
            "ended",
            _("Tasks ended"),
            _("of which %(count)s failed") % {"count": format_count(total.failed)},
            lambda period: format_count(period.ended),
            format_count,
            (_("Failed"), "bad", lambda period: period.failed),
            (_("Succeeded"), "good", lambda period: period.succeeded_or_failed),
            (_("Cancelled or manual"), "plain", lambda period: period.ended),
        ),
        chart(
            "success",
            _("Success rate"),
            _("(%(succeeded)s of %(count)s)")
            % {"succeeded": format_count(total.succeeded), "count": format_count(total.succeeded_or_failed)}
            if total.succeeded_or_failed
            else "",
            lambda period: percent(period.success_rate),
            percent,
            (_("Succeeded"), "good", lambda period: period.success_rate),
            (_("Failed"), "bad", lambda period: period.succeeded_or_failed > 0),
            top=1,
        ),
        chart(
            "latency",
            _("Latency"),
            percentiles_note,
            lambda period: format_percentiles(period.latency_p50, period.latency_p95),
            seconds,
            (median, "main", lambda period: period.latency_p50),
            (high, "light", lambda period: period.latency_p95),
        ),
        chart(
            "decision",
            _("Time to decision"),
            percentiles_note,
            lambda period: format_percentiles(period.decision_p50, period.decision_p95),
            seconds,
            (median, "main", lambda period: period.decision_p50),
            (high, "light", lambda period: period.decision_p95),
        ),
        chart(
            "tokens",
            _("Tokens"),
            _("Calls with estimated tokens: %(count)s") % {"count": format_count(total.estimated_calls)}
            if total.estimated_calls
            else "",
            lambda period: f"{'≈ ' if period.estimated_calls else ''}{format_count(period.tokens)}",
            format_count,
            (_("Input"), "main", lambda period: period.input_tokens),
            (_("Output"), "light", lambda period: period.tokens),
        ),
        cost,
        chart(
            "approvals",
            _("Approvals per task"),
            ngettext(
                "(%(approvals)s for %(count)s new task)",
                "(%(approvals)s for %(count)s new tasks)",
                total.submitted,
            )
            % {"approvals": format_count(total.approvals), "count": format_count(total.submitted)},
            lambda period: ratio(period.approvals_per_task),
            ratio,
            (_("Approvals"), "main", lambda period: period.approvals_per_task),
        ),
    ]


def level_marks(figures: Figures) -> list[tuple[str, LevelChange]]:
    """Return each level change with its position on the time axis, in percent."""
    length = figures.period_seconds * len(figures.periods)
    return [
        (f"{100 * (change.at - figures.since).total_seconds() / length:.2f}", change)
        for change in figures.level_changes
    ]


def _bars_path(floors: list[float], ceilings: list[float], top: float) -> str:
    width = 100 / len(floors)
    return "".join(
        f"M{(index + (1 - _BAR_WIDTH) / 2) * width:.2f} {100 - 100 * floor / top:.2f}"
        f"h{_BAR_WIDTH * width:.2f}v-{max(100 * (ceiling - floor) / top, _MIN_BAR_HEIGHT):.2f}"
        f"h-{_BAR_WIDTH * width:.2f}z"
        for index, (floor, ceiling) in enumerate(zip(floors, ceilings, strict=True))
        if ceiling > floor
    )
