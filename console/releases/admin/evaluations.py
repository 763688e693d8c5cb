"""An evaluation's report."""

from dataclasses import dataclass

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from console.admin.pages import page
from console.admin.views import FormResult, current_user, form_handler, render_page
from console.models import Evaluation
from console.policy.roles import Verb
from console.releases.actions import evaluations
from console.releases.queries import reports
from console.releases.rules import grading
from console.releases.wording import RATES


@dataclass(frozen=True)
class Rate:
    title: str
    counts: list[list[int]]  # [passed, total], for each side.
    blocks: bool

    @property
    def sides(self) -> list[tuple[float, int, int]]:
        return [(passed / total, passed, total) for passed, total in self.counts]

    @property
    def points(self) -> float:
        return round(100 * (self.sides[-1][0] - self.sides[0][0]), 1)


@page("releases/evaluations/<int:evaluation_id>/", name="evaluation", roles=Verb.OBSERVE)
def report(request: HttpRequest, evaluation_id: int) -> HttpResponse:
    runs = Evaluation.objects.select_related("set__agent", "candidate", "baseline")
    run = get_object_or_404(runs, pk=evaluation_id)
    sides = [run.figures[name] for name in ("baseline", "candidate") if name in run.figures]
    blocking = dict(grading.find_regressions(sides[-1]["rates"], sides[0]["rates"])) if sides else {}
    pairs = [] if run.running else reports.pairs(run)
    order = {"broke": 0, "fixed": 1, None: 2}
    listed = [pair for pair in pairs if pair.flip or pair.candidate.passed is False or "all" in request.GET]
    listed.sort(key=lambda pair: order[pair.flip])
    return render_page(
        request,
        "console/releases/report.html",
        _("%(version)s on “%(set)s”") % {"version": run.candidate, "set": run.set.name},
        run=run,
        waits_for_level=evaluations.waits_for_level(run),
        sides=sides,
        rates=[
            Rate(
                str(title), [side["rates"][rate] for side in sides if rate in side["rates"]], rate in blocking
            )
            for rate, title in RATES.items()
        ],
        rows=Paginator(listed, 100).get_page(request.GET.get("page")),
        cases=len(pairs),
        labelled=sum(pair.candidate.model_labelled for pair in pairs),
        max_drop=grading.MAX_DROP_POINTS,
    )


@page("releases/evaluations/<int:evaluation_id>/cancel/", name="cancel_evaluation", roles=Verb.RELEASE)
@form_handler
def cancel(request: HttpRequest, evaluation_id: int) -> FormResult:
    evaluations.cancel_evaluation(
        get_object_or_404(Evaluation, pk=evaluation_id), actor=current_user(request)
    )
    return FormResult()
