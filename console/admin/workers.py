from django.db.models import Count, Exists, Min, OuterRef
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from console.actions.access import require
from console.admin.views import page
from console.models import Task, Worker
from console.policy.roles import Verb


def workers(request: HttpRequest) -> HttpResponse:
    require(request.user, Verb.OBSERVE)
    known = Worker.objects.annotate(alive=Exists(Worker.objects.alive().filter(pk=OuterRef("pk"))))
    leased = Task.objects.filter(lease_until__gt=Now()).order_by()
    held = dict(leased.values_list("worker").annotate(Count("pk")))
    return page(
        request,
        "workers",
        _("Workers"),
        workers=[(one, held.get(one.name, 0)) for one in known.order_by("-alive", "-started_at")[:200]],
        held=sum(held.values()),
        stranded=Task.objects.filter(lease_until__lte=Now()).count(),
        due=Task.objects.due().aggregate(count=Count("pk"), since=Min("not_before")),
    )
